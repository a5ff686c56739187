"""Hooks in CuTe DSL: where the program calls it, and where its front end hands a module to the compiler."""

from __future__ import annotations

import sys
import traceback
from typing import Any, Iterator

from ...common.drivers.hooks import guarded, reach
from ...common.drivers.recorder import Call, Program, Toolchain, current, is_recording
from ...common.drivers.runtime import wrap
from ...python.drivers.probe_lifting import evaluating, innermost_lifted
from ...python.drivers.probe_source import is_program

CUTE = Toolchain("cute", ("CUTE_DSL_",))


class Function(Call):
    """The outermost call of a function that the DSL compiles."""

    def __init__(self) -> None:
        super().__init__(CUTE, self.programs)
        self.modules: list[Program] = []

    def programs(self, error: BaseException | None) -> Iterator[Program]:
        """Lifting looks at the program's objects, which could change them, so it waits until the call has failed."""
        if error:
            frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
            yield from innermost_lifted([evaluating(each)] for each in frames if is_program(each.f_code.co_filename))
        yield from self.modules


def install() -> None:
    from cutlass.base_dsl.compiler import Compiler
    from cutlass.base_dsl.dsl import BaseDSL

    wrap(Compiler, "compile", compile_module)
    wrap(BaseDSL, "_func", call_function)


def call_function(inner: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(current(), Function):
        return inner(*args, **kwargs)
    with Function():
        return inner(*args, **kwargs)


def compile_module(inner: Any, compiler: Any, module: Any, pipeline: str, *args: Any, **kwargs: Any) -> Any:
    reach("compiling")
    call = current()
    if isinstance(call, Function) and is_recording():
        with guarded():
            options = {"oracle": "cute-ir", "settings": {"pipeline": pipeline}, "target": None}
            call.modules = [Program(module.operation.get_asm(), ".mlir", options)]
        call.begin(anew=True)
    result = inner(compiler, module, pipeline, *args, **kwargs)
    if isinstance(call, Function):
        call.modules = []
        call.discard()
    reach("compiled")
    return result
