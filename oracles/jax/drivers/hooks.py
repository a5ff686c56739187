"""A hook in JAX, where it hands a module to XLA."""

from __future__ import annotations

from typing import Any

from ...common.drivers.hooks import reach, untraced
from ...common.drivers.recorder import Call, Program, Toolchain
from ...common.drivers.runtime import wrap

JAX = Toolchain("jax", ("JAX_", "XLA_"))


def install() -> None:
    from jax._src import compiler

    name = "backend_compile_and_load" if hasattr(compiler, "backend_compile_and_load") else "backend_compile"
    wrap(compiler, name, compile_module)


def compile_module(inner: Any, backend: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
    reach("compiling")
    with Call(JAX, lambda error: [Program(str(module), ".mlir")]) as call, untraced():
        call.begin()
        compiled = inner(backend, module, *args, **kwargs)
    reach("compiled")
    return compiled
