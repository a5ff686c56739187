"""no_gpu.py TARGET SCRIPT|-m MODULE [ARGUMENT...]: run a Triton program on a machine that has no GPU.

Kernels are compiled for TARGET, such as cuda:90 or hip:gfx942, and their launches do nothing. Tensors live on the CPU.
With TRITON_INTERPRET=1, Triton's interpreter runs the kernels instead.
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
from triton.compiler import CompiledKernel
from triton.runtime import autotuner, driver

# Programs size their grids and tiles by these, which are an H100's.
PROCESSORS, MEMORY_BYTES = 132, 80 << 30
# The KiB of shared memory that one block may take. For other targets, NVIDIA's have 227 and AMD's 64.
SHARED_KIB = {
    60: 48,
    61: 48,
    62: 48,
    70: 96,
    72: 96,
    75: 64,
    80: 163,
    86: 99,
    87: 163,
    89: 99,
    120: 99,
    121: 99,
    "gfx950": 160,
    "gfx1250": 320,
}


class StandIn:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Only a real GPU's driver has {name}.")


def time_once(function: Any, *_: Any, quantiles: Any = None, **__: Any) -> Any:
    """An autotuner compiles each configuration by timing it."""
    function()
    return [1.0 for _ in quantiles] if quantiles else 1.0


def constant(value: Any) -> Any:
    return lambda *args, **kwargs: value


def is_asked_by_torch() -> bool:
    """Whether the caller of the function that asks this is a part of torch."""
    return bool(sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] == "torch")


def shared_bytes(target: GPUTarget) -> int:
    return SHARED_KIB.get(target.arch, 227 if target.backend == "cuda" else 64) << 10


def compile_only(target: GPUTarget) -> None:
    limits = {"max_shared_mem": shared_bytes(target), "multiprocessor_count": PROCESSORS, "max_num_regs": 65536}
    limits.update(warpSize=target.warp_size, sm_clock_rate=1980000, mem_clock_rate=2619000, mem_bus_width=5120)
    # A loaded binary is a module, a function, its registers, its spills and, in newer releases, its most threads.
    loaded = (1, 1, 32, 0, 1024)[: 4 + ("n_max_threads" in CompiledKernel._init_handles.__code__.co_names)]

    class Utils(StandIn):
        get_device_properties, load_binary, unload_module = constant(limits), constant(loaded), constant(None)

    class Driver(StandIn):
        get_current_target = constant(target)
        get_current_device = get_current_stream = constant(0)
        get_benchmarker = constant(time_once)
        launcher_cls = constant(constant(None))
        utils = Utils()

        def get_active_torch_device(self) -> Any:
            return sys.modules["torch"].device("cuda", 0)

        def get_device_interface(self) -> Any:
            return sys.modules["torch"].cuda

    driver.set_active(Driver())
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = autotuner.do_bench = time_once


def tensors_on_cpu() -> None:
    """Make every tensor on the CPU, and tell the program that it lies on the GPU."""
    import torch
    from torch.utils._device import DeviceContext

    card = torch.device("cuda", 0)
    claims = {"device": card, "is_cuda": True, "is_cpu": False, "get_device": 0}

    def moved(value: Any, is_device: bool = False) -> Any:
        named = isinstance(value, (str, torch.device)) and str(value).partition(":")[0] == "cuda"
        return "cpu" if named or (is_device and type(value) is int) else value

    class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            asked = getattr(function, "__name__", "")
            asked = getattr(function.__self__, "__name__", "") if asked == "__get__" else asked
            if asked in claims and args[:1] and isinstance(args[0], torch.Tensor):
                if not is_asked_by_torch():
                    return claims[asked]
            elif function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
                return args[0]
            elif function is torch.device:
                return card if args[:1] == (0,) else function(*args, **(kwargs or {}))
            device_at = {"to": 1, "_parse_to": 0}.get(asked)
            args = [moved(value, at == device_at) for at, value in enumerate(args)]
            named = {key: moved(value, key == "device") for key, value in (kwargs or {}).items() if key != "pin_memory"}
            return function(*args, **named)

    class Engine:
        """A mode is switched off while it handles a call, and all of a backward pass lies within one call."""

        def __getattr__(self, name: str) -> Any:
            return getattr(engine, name)

        def run_backward(self, *args: Any, **kwargs: Any) -> Any:
            with OnCpu():
                return engine.run_backward(*args, **kwargs)

    class GeneratorOnCpu(type):
        def __call__(cls, device: Any = "cpu") -> Any:
            return generator()

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, generator)

    def for_both(setter: Any) -> Any:
        """Autocast for the GPU must reach the tensors that stand in for the GPU's."""
        return lambda *args: (setter(*args), setter(*map(moved, args)))[0]

    def implement(owner: Any, name: Any, function: Any, dispatch_key: str = "", **options: Any) -> Any:
        """The body of a custom op lies within one call too. One that is written for the GPU must serve the CPU."""

        def body(*args: Any, **kwargs: Any) -> Any:
            with OnCpu():
                return function(*args, **kwargs)

        key, home = dispatch_key or owner.dispatch_key, getattr(function, "__module__", None) or "torch."
        is_torchs = home.startswith("torch.") and home != "torch._library.custom_ops"
        if is_torchs or not (key in ("", "CUDA") or key.startswith("Composite")):
            return register(owner, name, function, dispatch_key, **options)
        # The dispatcher tries this key just before the CPU's, so an op may have a body for the CPU as well.
        return register(owner, name, body, "BackendSelect" if key == "CUDA" else key, **options)

    register, torch.library.Library.impl = torch.library.Library.impl, implement
    engine, generator = torch.autograd.Variable._execution_engine, torch.Generator
    enter, load = DeviceContext.__init__, torch.load
    torch.autograd.Variable._execution_engine = Engine()
    torch.Generator = GeneratorOnCpu("Generator", (), {})
    DeviceContext.__init__ = lambda self, device: enter(self, moved(device, True))  # `set_default_device` makes one.
    torch.load = lambda file, map_location=None, **options: load(file, "cpu", **options)
    for name in ("set_autocast_enabled", "set_autocast_dtype"):
        if hasattr(torch, name):
            setattr(torch, name, for_both(getattr(torch, name)))
    if os.environ.get("TRITON_INTERPRET") != "1":
        # No kernel runs, so a check of its results would stop the program short of the later kernels.
        torch.testing.assert_close, torch.allclose = constant(None), constant(True)
    os.environ["TORCHDYNAMO_DISABLE"] = "1"  # Inductor would compile for the CPU, and never reach Triton.
    OnCpu().__enter__()


def answer_for_card(target: GPUTarget) -> None:
    """Answer the questions that programs put to `torch.cuda`."""
    import torch

    major, minor = (
        divmod(target.arch, 10) if target.backend == "cuda" else (int(target.arch[3:-2]), int(target.arch[-2], 16))
    )
    timeline = SimpleNamespace(
        **dict.fromkeys(("record", "synchronize", "wait", "wait_stream", "wait_event"), constant(None)),
        elapsed_time=constant(1.0),
        cuda_stream=0,
    )
    properties = SimpleNamespace(
        name=str(target.arch),
        major=major,
        minor=minor,
        multi_processor_count=PROCESSORS,
        total_memory=MEMORY_BYTES,
        warp_size=target.warp_size,
        shared_memory_per_block_optin=shared_bytes(target),
        shared_memory_per_multiprocessor=shared_bytes(target) + 1024,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        gcnArchName=str(target.arch),
    )
    answers = {
        **dict.fromkeys(("_lazy_init", "init", "synchronize", "set_device", "empty_cache", "reset_peak_memory_stats")),
        **dict.fromkeys(("Event", "Stream", "current_stream", "default_stream"), timeline),
        **dict.fromkeys(("device", "device_of", "stream"), contextlib.nullcontext()),
        **dict.fromkeys(("is_available", "is_bf16_supported"), True),
        **dict.fromkeys(("current_device", "memory_allocated", "max_memory_allocated", "memory_reserved"), 0),
        "is_current_stream_capturing": False,
        "device_count": 1,
        "mem_get_info": (MEMORY_BYTES, MEMORY_BYTES),
        "get_rng_state": torch.get_rng_state(),
        "set_rng_state": None,
        "get_device_name": properties.name,
        "get_device_capability": (major, minor),
        "get_device_properties": properties,
    }
    for name, answer in answers.items():
        old = getattr(torch.cuda, name)
        if isinstance(old, type):  # Dynamo checks the bases of these classes as it is imported.
            setattr(torch.cuda, name, type(name, (old,), {"__new__": constant(answer)}))
        else:
            setattr(torch.cuda, name, constant(answer))

    def for_program(real: Any, answer: Any) -> Any:
        """Torch itself must hear the truth, or it would ask for more of the accelerator."""
        return lambda *args, **kwargs: real(*args, **kwargs) if is_asked_by_torch() else answer

    answers.update(current_accelerator=torch.device("cuda"), current_device_index=0, set_device_index=None)
    for name in answers.keys() & vars(getattr(torch, "accelerator", object)).keys():
        setattr(torch.accelerator, name, for_program(getattr(torch.accelerator, name), answers[name]))


def mend_interpreter() -> None:
    """Up to Triton 3.6, the interpreter's loops turn an array into an integer in a way that NumPy 2.4 refuses."""
    from triton.runtime import interpreter

    def patch(tensor: Any, *scope: Any) -> None:
        inner(tensor, *scope)
        tensor.__index__ = lambda self: int(self.handle.data.item())

    if inner := vars(interpreter).get("_patch_lang_tensor", False):
        interpreter._patch_lang_tensor = patch


def stand_in(name: str, with_torch: bool) -> None:
    backend, _, arch = name.partition(":")
    wide = arch.startswith("gfx9")
    target = GPUTarget(backend, int(arch) if arch.isdigit() else arch, 64 if wide else 32)
    compile_only(target)
    if os.environ.get("TRITON_INTERPRET") == "1":
        mend_interpreter()
    if with_torch:
        answer_for_card(target)
        tensors_on_cpu()


def main() -> None:
    stand_in(sys.argv[1], with_torch=bool(importlib.util.find_spec("torch")))
    if sys.argv[2] == "-m":
        sys.argv, sys.path[0] = sys.argv[3:], os.getcwd()
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[0] = sys.argv[2:], os.path.dirname(os.path.abspath(sys.argv[2]))
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")


if __name__ == "__main__":
    main()
