"""A script that uses JAX. Its crash is also shrunk as the StableHLO that it hands to XLA."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

from reducer.contracts import (
    Alternative,
    Case,
    Culprit,
    Job,
    Lowered,
    Plan,
    Program,
    Request,
    Runner,
    Signature,
    Variant,
)
from reducer.contracts.jobs import POISONED_HEAP

from ..common import drivers
from ..python.oracle import PythonOracle, imports
from . import BACKEND, xla

EAGER = {"JAX_DISABLE_JIT": "1"}


class JaxOracle(PythonOracle):
    backend = BACKEND
    flags = ("target",)
    entries = ("jax/_src/compiler.py:compile_or_get_cached",)
    warm_up = tuple(f"import {name}" for name in xla.PRELOADED)
    warm_env: ClassVar = {**PythonOracle.warm_env, **xla.SHARED_GPU, **POISONED_HEAP}

    def __new__(cls, request: Request, run: Runner) -> Any:
        """The name `jax` serves for IR too, which needs none of the machinery for scripts."""
        is_script = request.suffix in (".py", ".ipynb") or request.input.is_dir()
        return super().__new__(cls) if is_script else xla.XlaOracle(request, run)

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 10 if {"jax", "flax", "equinox"} & set(imports(program)) else xla.XlaOracle.claims(request, program)

    def environment(self) -> dict[str, str]:
        target = xla.platform(self.request)
        return super().environment() | ({"JAX_PLATFORMS": target} if target else {})

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        def eager(each: Case[Any]) -> Job:
            return self.job(each.with_command(env={**each.command.env, **EAGER}))

        return [*super().controls(case, signature), Alternative("with JAX_DISABLE_JIT=1", eager)]

    def culprit(self, case: Case[Any]) -> Culprit | None:
        return xla.last_pass(self, case)

    def lower(self, case: Case[Any], plan: Plan[Any]) -> Lowered | None:
        """JAX dumps each module just before it compiles it, so the last dump is the one on which XLA failed."""
        job = self.job(case)
        run = self.run(replace(job, env={**job.env, "JAX_DUMP_IR_TO": "dumps"}, collect=("dumps/*compile.mlir",)))
        if not run.files or run.ok:
            return None
        data, target = run.files[max(run.files)], xla.platform(self.request)
        files = {xla.COMPILE: drivers.source(f"jax/{xla.COMPILE}"), "module.mlir": data}
        replay = self.run(replace(job, argv=(job.argv[0], xla.COMPILE, "module.mlir"), files=files))
        if replay.status != run.status:  # The script fails while it traces or runs, and not while XLA compiles.
            return None
        return Lowered("module.mlir", data, {"oracle": "jax", "target": target}, case.command.env)

    def variants(self, case: Case[Any]) -> Iterator[Variant]:
        yield Variant("JAX_DISABLE_JIT=1", case.with_command(env={**case.command.env, **EAGER}))
        yield from xla.flag_variants(case)
