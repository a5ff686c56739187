"""The IR of a CuTe DSL kernel, replayed through the DSL's own MLIR bindings."""

from dataclasses import replace
from typing import Any

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Findings,
    Form,
    Job,
    Plan,
    Program,
    ReducerError,
    Request,
)

from ..common import drivers
from ..common.command import CommandOracle
from . import BACKEND, NO_CACHE

DRIVER = "cute_ir.py"


class CuteIrOracle(CommandOracle):
    backend = BACKEND
    settings = ("pipeline",)

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 0  # It is chosen only by name, since the IR does not say which pipeline fails on it.

    def command(self, program: Program) -> Command:
        if not (pipeline := self.request.options.settings.get("pipeline")):
            raise ReducerError("Give the passes that fail: --set 'pipeline=builtin.module(cute-to-nvvm{...})'.")
        return Command((PYTHON, DRIVER, INPUT, pipeline), {}, {DRIVER: drivers.source(f"cute/{DRIVER}")})

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        job = super().plain_job(case, python)
        return replace(job, env={**job.env, **NO_CACHE})

    def reprint(self, case: Case[Any], form: Form) -> str | None:
        printing = case.with_command(words=(PYTHON, DRIVER, INPUT, "--generic" if form == "explicit" else "--custom"))
        run = self.run(replace(self.job(printing), collect=("printed.mlir",)))
        return run.files["printed.mlir"].decode() if run.ok else None

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        return Findings(input_valid=self.reprint(case, "explicit") is not None)
