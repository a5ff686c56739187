"""Hooks in CuTe DSL, where its front end hands a module to the compiler. Setting: `dump` journals that module."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cutlass.base_dsl.compiler import Compiler

if TYPE_CHECKING:
    from ...python.drivers.probe import Probe


def install(probe: Probe) -> None:
    inner = Compiler.compile

    def compile_(self: Any, module: Any, pipeline: str, *args: Any, **kwargs: Any) -> Any:
        probe.reach("traced")
        if probe.settings.get("dump"):
            probe.write("ir", module.operation.get_asm(), "kernel.mlir", {"settings": {"pipeline": pipeline}})
        result = inner(self, module, pipeline, *args, **kwargs)
        probe.write("compiled")
        probe.reach("binary")
        return result

    Compiler.compile = compile_
