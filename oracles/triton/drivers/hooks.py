"""Hooks in Triton: the stages of a compilation, and the launch or compilation that is under way."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from functools import partial
from typing import Any, Callable, ContextManager, Iterator

import triton
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction

from ...common.drivers.hooks import Watch, guarded, reach, untraced
from ...common.drivers.imports import on_import
from ...common.drivers.recorder import Call, Program, current, is_recording
from ...common.drivers.runtime import wrap
from ...python.drivers.probe_values import Writer
from .probe_launches import Launch, scripts
from .records import OPTIONS, TRITON, HalfGrid, Interpreted, Locate, Mend, NoMachineCode, StandIn, Target

_STAND_IN, _HALF_GRID, _WATCH = StandIn.given(), HalfGrid.given(), Watch.given() or Watch()
_IS_LIVE = not Watch.given()
_hooked_sources: set[type] = set()


def install() -> None:
    for backend in triton.backends.backends.values():
        wrap(backend.compiler, "add_stages", add_stages)
    if NoMachineCode.given():
        os.environ["DISABLE_LLVM_OPT"] = "1"
    if Locate.given() or Mend.given():
        from .probe_reference import follow_tensors  # It needs torch, which Triton does not.

        follow_tensors()
    if (_STAND_IN and not sys.argv[0].endswith("no_gpu.py")) or Interpreted.given():
        from .no_gpu import mend_interpreter, stand_in

        if _STAND_IN:
            stand_in(_STAND_IN.target, with_torch="torch" in sys.modules)
        else:
            mend_interpreter()
    wrap(triton.compiler.compiler, "compile", compile_kernel)
    triton.compile = triton.compiler.compile = triton.compiler.compiler.compile
    wrap(JITFunction, "run", launch)
    wrap(triton.runtime.Autotuner, "_bench", tune)
    on_import("triton.runtime.interpreter", watch_interpreter)


def watch_interpreter(module: Any) -> None:
    def run(inner: Any, kernel: Any, *args: Any, grid: Any, **kwargs: Any) -> Any:
        with watched_for_nans(Launch(kernel, grid, args, kwargs)):
            return inner(kernel, *args, grid=grid, **kwargs)

    wrap(module.GridExecutor, "__call__", interpret)
    wrap(module.InterpretedFunction, "run", run)


def watched_for_nans(given: Launch) -> ContextManager[None]:
    """The trials of an autotuner are left alone, and so is a launch that only compiles."""
    if current() or _STAND_IN or given.kwargs.get("warmup") or not (is_recording() and "torch" in sys.modules):
        return contextlib.nullcontext()
    from .probe_nonfinite import watched

    return watched(given, is_live=_IS_LIVE)


class Kernel(Call):
    """A launch, with the compilation that it may start, or a compilation by itself."""

    def __init__(self, launch: Launch | None) -> None:
        super().__init__(TRITON, self.programs)
        self.launch, self.is_compiling = launch, False
        self.target: Any = None
        self.options: dict[str, Any] = {}
        self.compiled_as: list[Program] = []  # These programs make the compiler do the same.
        self.run_as: list[Program] = []  # These make the device do the same.

    def programs(self, error: BaseException | None) -> Iterator[Program]:
        if self.is_compiling:
            yield from self.compiled_as
        elif self.launch and isinstance(error, triton.OutOfResources):  # It is compiled, and does not fit the card.
            yield from scripts(self.launch.kernel, partial(self.launch.source, False))
        elif self.launch:
            # After a fault, the values of a tensor can no longer be read.
            self.run_as = self.run_as or list(self.launch.as_run())
            yield from self.run_as

    def add(self, programs: Callable[[], Iterator[Program]]) -> None:
        if is_recording():
            with guarded(), untraced():
                self.compiled_as += programs()
            self.begin(anew=True)

    def compilation(self, source: Any, writer: Writer, name: str) -> str:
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


def _is_inductors(kernel: Any) -> bool:
    """Such a kernel is a part of a graph, and it is that graph which is recorded."""
    return str(getattr(kernel, "__module__", "")).startswith("torch._inductor")


def launch(inner: Any, kernel: Any, *args: Any, grid: Any, **kwargs: Any) -> Any:
    if _is_inductors(kernel):
        return inner(kernel, *args, grid=grid, **kwargs)
    given = Launch(kernel, grid, args, kwargs)
    if _HALF_GRID and grid:
        sizes = given.sizes()
        grid = tuple((size + 1) // 2 if axis == sizes.index(max(sizes)) else size for axis, size in enumerate(sizes))
    if _IS_LIVE and is_recording() and grid:
        with guarded():
            given.remember()
    with watched_for_nans(given), Kernel(given) as call:
        if _WATCH.before_each_call:
            call.begin()
        return inner(kernel, *args, grid=grid, **kwargs)


def compile_kernel(inner: Any, src: Any, target: Any = None, *args: Any, **kwargs: Any) -> Any:
    target = None if _STAND_IN and _STAND_IN.overrides else target
    if isinstance(current(), Kernel) or _is_inductors(getattr(src, "fn", None)):
        return inner(src, target, *args, **kwargs)
    with Kernel(None):
        return inner(src, target, *args, **kwargs)


def tune(inner: Any, *args: Any, **kwargs: Any) -> Any:
    """An autotuner expects some configurations to fail, and goes on."""
    with Call(TRITON):
        return inner(*args, **kwargs)


def interpret(inner: Any, *args: Any, **kwargs: Any) -> Any:
    with Call(TRITON), untraced():
        return inner(*args, **kwargs)


def add_stages(inner: Any, backend: Any, stages: dict[str, Any], options: Any, *more: Any) -> None:
    """Triton comes here only for a kernel that is not in its cache."""
    inner(backend, stages, options, *more)
    if not isinstance(call := current(), Kernel):
        return
    reach("compiling")
    with guarded():
        call.is_compiling, call.target, usual = True, backend.target, backend.parse_options({})
        call.options = {k: getattr(options, k) for k in OPTIONS if getattr(options, k, 0) != getattr(usual, k, 0)}
        Target(f"{call.target.backend}:{call.target.arch}").tell()
        stages.update({name: partial(run_stage, call, name, stage, list(stages)) for name, stage in stages.items()})
        # Gluon's kind of source exists only once the program has imported Gluon.
        for kind in {ASTSource, *ASTSource.__subclasses__()} - _hooked_sources:
            _hooked_sources.add(kind)
            if "make_ir" in vars(kind):
                wrap(kind, "make_ir", make_ir)


def make_ir(inner: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(call := current(), Kernel):
        launches = [partial(call.launch.source, False)] if call.launch else []
        call.add(partial(scripts, source.fn, *launches, partial(call.compilation, source)))
    with untraced():
        return inner(source, *args, **kwargs)


def run_stage(call: Kernel, name: str, stage: Any, names: list[str], module: Any, metadata: Any) -> Any:
    first = "ttir" if "ttir" in names else "ttgir"
    if name == first == "ttgir":  # Gluon's front end skips a stage.
        reach("ttir")
    if NoMachineCode.given() and names.index(name) > names.index("llir"):
        metadata["name"], result = "kernel", b""
    else:
        result = stage(module, metadata)
    if name == first:
        settings = {key: str(value) for key, value in call.options.items()}
        options = {"oracle": "triton-ir", "target": f"{call.target.backend}:{call.target.arch}", "settings": settings}
        call.add(lambda: iter([Program(str(result), f".{name}", options)]))
    if name == names[-1]:
        call.is_compiling = False
        call.discard()
        if _WATCH.before_each_call:
            call.begin()
    reach("compiled" if name == names[-1] else name)
    return result
