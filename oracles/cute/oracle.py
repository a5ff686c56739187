"""CuTe DSL kernels: errors of its front end, of its MLIR passes and of NVVM."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from reducer.contracts import (
    Alternative,
    Case,
    Command,
    Findings,
    Job,
    Lowered,
    Plan,
    Program,
    ReducerError,
    Request,
    Run,
    Signature,
    Variant,
    mask,
)

from ..common import gpu
from ..python.oracle import PythonOracle, imports, sources
from . import BACKEND, NO_CACHE

ARCH = "CUTE_DSL_ARCH"
ARCHES = ("sm_80", "sm_90a", "sm_100a", "sm_120a")
_REFUSED = re.compile(r"expects arch to be one of \[(.*?)\], but got (\S+)")
_ERROR_CODE = re.compile(r"Error Code:(?:\x1b\[0m)? (\w+)")
_NVVM_LOG = re.compile(r"libNVVM extra log:\s*(.+)")


class CuteOracle(PythonOracle):
    backend = BACKEND
    flags = ("target",)
    hooks = ("cute/probe_cute",)
    milestones = ("traced", "binary")
    entries = ("base_dsl/dsl.py:_func",)
    runtime = (*PythonOracle.runtime, "cuda")
    warm_up = (
        "import cutlass.cute",
        "cutlass.cutlass_dsl.CuTeDSL._get_dsl().get_version()",  # This hashes the whole library.
    )

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        if "cutlass" in imports(program):
            return 12  # Its users import torch and Triton to compare with.
        return 8 if (request.options.target or "").startswith("sm_") and sources(program) else 0

    def command(self, program: Program) -> Command:
        command, target = super().command(program), self.request.options.target
        if not target:
            return command
        if not (named := re.fullmatch(r"(?:cuda:|sm_)(\d{2,3})([af]?)", target)):
            raise ReducerError(f"--target {target} names no GPU; write it as cuda:90 or sm_100a.")
        suffix = named[2] or "a" * (int(named[1]) >= 90 and target.startswith("cuda"))
        return replace(command, env={**command.env, ARCH: f"sm_{named[1]}{suffix}"})

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        job = super().plain_job(case, python)
        return replace(job, env={**job.env, **NO_CACHE}, gpu=self.wants_gpu(case))

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        """One line of the library refuses every op on every architecture, so both belong to the failure."""
        if found and (refused := _REFUSED.search(found.excerpt)):
            op = _ERROR_CODE.search(run.output)
            return replace(found, detail=f"{found.detail} {refused[2]} {op[1] if op else ''}")
        if found and (logged := _NVVM_LOG.search(run.output)):
            return replace(found, detail=f"{found.detail} {mask(logged[1])[:90]}")
        return found

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        if gpu.is_missed(signature):
            raise ReducerError(
                f"{gpu.NEEDED}; shrink it on a machine with one, or call "
                "cute.compile on arguments from make_ptr and add --target cuda:100."
            )
        super().begin(case, signature, run)

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        """The architecture is checked first, so any arguments are refused alike. They must build on the right one."""
        refused = _REFUSED.search(signature.excerpt)
        for arch in re.findall(r"sm_\w+", refused[1])[:1] if refused else ():
            front_end = partial(self.probed, settings={"cut": "traced"}, env={ARCH: arch})
            yield Alternative(f"the front end for {arch}", front_end, always=True)

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        signature = plan.target
        if refused := _REFUSED.search(signature.excerpt):
            accepted = ", ".join(re.findall(r"sm_\w+", refused[1]))
            return Findings(False, f"CuTe DSL refuses this op on {refused[2]} on purpose; it needs one of {accepted}.")
        return replace(super().findings(case, plan), input_valid=True if self._cut == "binary" else None)

    def lower(self, case: Case[Any], plan: Plan[Any]) -> Lowered | None:
        return self.lowered(case, "cute-ir") if self._cut != "traced" else None

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        current = case.command.env.get(ARCH, "the default")
        for arch in (arch for arch in ARCHES if arch != current):
            yield Variant(f"target {current} -> {arch}", case.with_command(env={**case.command.env, ARCH: arch}))
