"""Hooks in Triton: the stages of a compilation, and the launch or compilation that is under way.

These are its settings, beside those of `probe_reference`:

    dump       Journal the first IR of each kernel that can be compiled by itself.
    runs       The failure comes on the device, so a launch is journalled with its real sizes.
    half_grid  Launch only the first half of each grid.
    gpu_bytes  Cap the memory that torch takes on the card.
    stand_in   Stand in for a GPU of this target, as `no_gpu.py` does.
    retarget   Compile for that target even where the program names another.
    interprets The interpreter was switched on by the reducer, and so must work beside any NumPy.
"""

from __future__ import annotations

import contextlib
import json
import sys
from typing import TYPE_CHECKING, Any, Callable

import triton
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction

from ...python.drivers.probe_lifting import lifted
from ...python.drivers.probe_source import top_line
from ...python.drivers.probe_values import Writer
from . import no_gpu

if TYPE_CHECKING:
    from ...python.drivers.probe import Probe

OPTIONS = (
    *("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "waves_per_eu", "matrix_instr_nonkdim"),
    *("kpack", "num_consumer_groups", "num_buffers_warp_spec", "reg_dec_producer", "reg_inc_consumer"),
)


def install(probe: Probe) -> None:
    hooks = Hooks(probe)
    for backend in triton.backends.backends.values():
        wrap(backend.compiler, "add_stages", hooks.add_stages)
    if probe.settings.keys() & {"locate", "mend"}:
        from . import probe_reference  # It needs torch, which Triton does not.

        probe_reference.install(probe)
    if probe.settings.get("stand_in"):
        target, compile_ = no_gpu.stand_in(probe.settings["stand_in"], "torch" in sys.modules), triton.compile

        def retargeted(source: Any, _: Any = None, options: Any = None, **more: Any) -> Any:
            return compile_(source, **{**more, "target": target, "options": options})

        if probe.settings.get("retarget"):
            triton.compile = triton.compiler.compile = retargeted
    elif probe.settings.get("interprets"):
        no_gpu.mend_interpreter()
    if probe.tracing and "triton.runtime.interpreter" in sys.modules:
        wrap(sys.modules["triton.runtime.interpreter"].GridExecutor, "__call__", hooks.untraced)
    if probe.tracing or probe.settings.get("half_grid") or probe.settings.get("gpu_bytes"):
        wrap(JITFunction, "run", hooks.launch)


def wrap(owner: type, name: str, hook: Callable[..., Any]) -> None:
    inner = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: hook(inner, *args, **kwargs))


class Hooks:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.launching: Callable[[], None] | None = None  # It journals the launch that is under way.
        self.target: Any = None
        self.options: dict[str, Any] = {}
        self.sources: set[type] = set()  # These kinds of source have been hooked.

    def untraced(self, inner: Any, *args: Any, **kwargs: Any) -> Any:
        with self.probe.untraced():
            return inner(*args, **kwargs)

    def add_stages(self, inner: Any, backend: Any, stages: dict[str, Any], options: Any, *more: Any) -> None:
        inner(backend, stages, options, *more)
        usual = backend.parse_options({}) if self.probe.tracing else options
        self.target = backend.target
        self.options = {k: getattr(options, k) for k in OPTIONS if getattr(options, k, 0) != getattr(usual, k, 0)}
        for name, stage in stages.items():
            stages[name] = self.watched(name, stage, list(stages))
        # Gluon's kind of source exists only once the program has imported Gluon.
        for kind in {ASTSource, *ASTSource.__subclasses__()} - self.sources if self.probe.tracing else ():
            self.sources.add(kind)
            if "make_ir" in vars(kind):
                wrap(kind, "make_ir", self.make_ir)

    def watched(self, name: str, stage: Any, names: list[str]) -> Any:
        first = "ttir" if "ttir" in names else "ttgir"

        def run(module: Any, metadata: Any) -> Any:
            if name == first == "ttgir":  # Gluon's front end skips a stage.
                self.probe.reach("ttir")
            result = stage(module, metadata)
            if name == first and self.probe.settings.get("dump"):
                target = f"{self.target.backend}:{self.target.arch}"
                self.probe.write("ir", str(result), f"kernel.{name}", {"target": target, "settings": self.options})
            if name == names[-1]:
                self.probe.write("compiled")
            self.probe.reach("binary" if name == names[-1] else name)
            return result

        return run

    def make_ir(self, inner: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        if self.launching:
            self.launching()
        else:
            self.note(source.fn, lambda writer, name: self.compilation(writer, name, source))
        return self.untraced(inner, source, *args, **kwargs)

    def launch(self, inner: Any, kernel: Any, *args: Any, grid: Any, **kwargs: Any) -> Any:
        settings = self.probe.settings
        torch = sys.modules.get("torch")
        if torch and settings.get("gpu_bytes"):
            total = torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory
            torch.cuda.set_per_process_memory_fraction(min(1.0, settings["gpu_bytes"] / total))
        if callable(grid):
            defaults = {parameter.name: parameter.default for parameter in kernel.params}
            grid = grid({**defaults, **dict(zip(kernel.arg_names, args)), **kwargs})
        if settings.get("half_grid") and grid:
            widest = max(range(len(grid)), key=lambda axis: grid[axis])
            grid = tuple((size + 1) // 2 if axis == widest else size for axis, size in enumerate(grid))

        def note() -> None:
            self.note(kernel, lambda writer, name: self.launch_code(writer, name, kernel, grid, args, kwargs))

        # Most launches compile nothing, and need a record only if the failure comes on the device.
        if self.probe.tracing and settings.get("runs"):
            note()
        self.launching = note
        try:
            result = inner(kernel, *args, grid=grid, **kwargs)
        except triton.OutOfResources:  # The kernel has been compiled, and does not fit the card.
            if self.probe.tracing:
                note()
            raise
        finally:
            self.launching = None
            if self.probe.tracing and torch and torch.cuda.is_initialized():
                self.probe.write(
                    "gpu", torch.cuda.max_memory_reserved(), torch.cuda.get_device_properties(0).total_memory
                )
        self.probe.write("compiled")
        return result

    def note(self, kernel: Any, write: Callable[[Writer, str], str]) -> None:
        """Journal a call of the kernel: lifted if some of its code lies in a library, and in place if it is our own."""
        function, probe, in_place = kernel.fn, self.probe, None
        filename = function.__code__.co_filename
        with probe.untraced():
            whole = lifted(probe, lambda lifter: write(lifter, lifter.function(kernel, bare=True)))
            with contextlib.suppress(Exception):
                if file := probe.own_file(filename):
                    writer = Writer(function.__globals__)
                    code = writer.code(write(writer, function.__name__))
                    in_place = [file, code, top_line(sys._getframe(), filename), function.__name__]
        probe.write("kernel", function.__name__, whole, self.target and f"{self.target.backend}:{self.target.arch}")
        probe.write("compiling", whole if whole and whole["origin"] else None, in_place)

    def launch_code(self, writer: Writer, name: str, kernel: Any, grid: Any, args: Any, kwargs: dict[str, Any]) -> str:
        """The compiler sees only a tensor's type, so sizes are kept only for a failure on the device."""
        runs = bool(self.probe.settings.get("runs"))
        writer.filler = "zeros" if runs else "empty"

        def write(value: Any) -> str:
            if hasattr(value, "data_ptr") and hasattr(value, "is_contiguous"):
                made = writer.tensor(value, "cuda", writer.filler, shaped=runs)
                # A kernel is compiled anew for a pointer that is not aligned. An empty view would have no address.
                return made if runs or not value.data_ptr() % 16 else f"{made}.repeat(2)[1:]"
            return writer.write(value)

        named = {key: value for key, value in kwargs.items() if key in kernel.arg_names or (key != "warmup" and value)}
        arguments = [*map(write, args), *(f"{key}={write(value)}" for key, value in named.items())]
        return f"{name}[{tuple(map(int, grid)) if runs else (1,)}]({', '.join(arguments)})"

    def compilation(self, writer: Writer, name: str, source: Any) -> str:
        names = source.fn.arg_names

        def by_name(table: dict[Any, Any]) -> str:
            keys = (key[0] if isinstance(key, tuple) else key for key in table)
            return writer.write({k if isinstance(k, str) else names[k]: v for k, v in zip(keys, table.values())})

        library, target = writer.module("triton"), self.target
        tables = [by_name(source.signature), *([by_name(source.constants)] if source.constants else [])]
        if isinstance(source.attrs, dict) and source.attrs:
            tables.append(f"attrs={writer.write(source.attrs)}")
        writer.imports.append("from triton.backends.compiler import GPUTarget")
        kind = f"{library}.compiler.ASTSource" if type(source) is ASTSource else writer.named(type(source))
        arguments = [
            f"{kind}({name}, {', '.join(tables)})",
            f"GPUTarget({json.dumps(target.backend)}, {target.arch!r}, {target.warp_size})",
            *([f"options={writer.write(self.options)}"] if self.options else []),
        ]
        return f"{library}.compile({', '.join(arguments)})"
