"""A script that uses JAX. Its crash is also shrunk as the StableHLO that it hands to XLA."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from reducer.contracts import Alternative, Case, Culprit, Observation, Plan, Program, Request, Runner
from reducer.contracts.jobs import POISONED_HEAP

from ..python.oracle import Facts, PythonOracle, with_variables
from ..python.programs import imports
from . import BACKEND, xla

_EAGERLY = with_variables(JAX_DISABLE_JIT="1")


class JaxOracle(PythonOracle):
    backend = BACKEND
    flags = ("target",)
    trivial = "import jax\njax.jit(lambda x: x + 1)(1.0)\n"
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

    def plan(self, first: Observation) -> Plan[Facts]:
        plan = super().plan(first)
        eager = Alternative("with JAX_DISABLE_JIT=1", lambda case: plan.facts.probe(_EAGERLY(case)))
        return replace(plan, alternatives=(eager,))

    def culprit(self, case: Case[Any]) -> Culprit | None:
        return xla.last_pass(self, case)

    def workarounds(self, plan: Plan[Any]) -> Iterator[Alternative]:
        yield self.varied("JAX_DISABLE_JIT=1", _EAGERLY)
        yield from xla.other_flags(self)
