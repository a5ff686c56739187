"""no_gpu.py TARGET SCRIPT|-m MODULE [ARGUMENT...]: run a Triton program on a machine that has no GPU.

Kernels are compiled for TARGET, such as cuda:90 or hip:gfx942, and never launched. Tensors live on the CPU.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import runpy
import sys
from types import SimpleNamespace
from typing import Any

import triton
import triton.testing
from triton.backends.compiler import GPUTarget
from triton.runtime import autotuner, driver
from triton.runtime.jit import JITFunction

# Those of an H100. Programs size their grids and tiles by them.
PROCESSORS, SHARED_BYTES, MEMORY_BYTES = 132, 232448, 80 << 30


def time_once(function: Any, *_: Any, quantiles: Any = None, **__: Any) -> Any:
    """An autotuner compiles each configuration by timing it."""
    function()
    return [1.0 for _ in quantiles] if quantiles else 1.0


def constant(value: Any) -> Any:
    return lambda *args, **kwargs: value


def compile_only(target: GPUTarget) -> None:
    limits = {"max_shared_mem": SHARED_BYTES, "multiprocessor_count": PROCESSORS, "max_num_regs": 65536, "warpSize": 32}

    class Driver:
        get_current_target = constant(target)
        get_current_device = get_current_stream = constant(0)
        get_benchmarker = constant(time_once)
        utils = SimpleNamespace(get_device_properties=constant(limits))

        def get_active_torch_device(self) -> Any:
            return sys.modules["torch"].device("cuda", 0)

    driver.set_active(Driver())
    launch = JITFunction.run
    JITFunction.run = lambda *args, **kwargs: launch(*args, **{**kwargs, "warmup": True})
    triton.testing.do_bench = autotuner.do_bench = time_once


def tensors_on_cpu(target: GPUTarget) -> None:
    import torch

    card, library = torch.device("cuda", 0), os.path.dirname(torch.__file__)
    major, minor = divmod(target.arch, 10) if target.backend == "cuda" else (9, 4)

    def moved(value: Any) -> Any:
        named = isinstance(value, (str, torch.device)) and str(value).partition(":")[0] == "cuda"
        return "cpu" if named else value

    class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            asked = getattr(getattr(function, "__self__", None), "__name__", "")
            if asked in ("device", "is_cuda") and not sys._getframe(1).f_code.co_filename.startswith(library):
                return card if asked == "device" else True
            if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
                return args[0]
            if function is torch.device:
                return function(*args, **(kwargs or {}))
            return function(*map(moved, args), **{key: moved(value) for key, value in (kwargs or {}).items()})

    idle = constant(None)
    timeline = SimpleNamespace(
        record=idle, synchronize=idle, wait_stream=idle, elapsed_time=constant(1.0), cuda_stream=0
    )
    properties = SimpleNamespace(
        name=str(target.arch), major=major, minor=minor, multi_processor_count=PROCESSORS, total_memory=MEMORY_BYTES
    )
    answers = {
        **dict.fromkeys(("_lazy_init", "init", "synchronize", "set_device", "empty_cache")),
        **dict.fromkeys(("Event", "Stream", "current_stream"), timeline),
        **dict.fromkeys(("device", "stream"), contextlib.nullcontext()),
        **dict.fromkeys(("is_available", "is_bf16_supported"), True),
        "device_count": 1,
        "current_device": 0,
        "get_device_name": properties.name,
        "get_device_capability": (major, minor),
        "get_device_properties": properties,
    }
    for name, answer in answers.items():
        is_class = isinstance(getattr(torch.cuda, name), type)  # torch goes on to use these as classes
        setattr(torch.cuda, name, type(name, (), {"__new__": constant(answer)}) if is_class else constant(answer))
    # No kernel runs, so a check of its results would stop the program short of the later kernels.
    torch.testing.assert_close, torch.allclose = idle, constant(True)
    OnCpu().__enter__()


def main() -> None:
    backend, _, arch = sys.argv[1].partition(":")
    wide = arch.startswith("gfx9")
    target = GPUTarget(backend, int(arch) if arch.isdigit() else arch, 64 if wide else 32)
    compile_only(target)
    if importlib.util.find_spec("torch"):
        tensors_on_cpu(target)
    if sys.argv[2] == "-m":
        sys.argv, sys.path[0] = sys.argv[3:], os.getcwd()
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[0] = sys.argv[2:], os.path.dirname(os.path.abspath(sys.argv[2]))
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")


if __name__ == "__main__":
    main()
