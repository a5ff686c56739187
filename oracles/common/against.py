"""`--against` and its kin: the failure is that two runs succeed and differ in their results or their times."""

from dataclasses import replace
from typing import Any

from reducer.contracts import (
    INPUT,
    PYTHON,
    Command,
    Observation,
    Oracle,
    Plan,
    Program,
    ReducerError,
    Run,
    Signature,
)

from . import drivers
from .drivers.comparer import ROUNDING
from .drivers.runtime import Difference, NoComparison


class AgainstOracle(Oracle):
    """Its command goes before that of any back end, as a criterion."""

    flags = ("tolerance",)

    def command(self, program: Program) -> Command:
        options = self.request.options
        if options.against and INPUT not in options.against:
            raise ReducerError("--against does not name the input; put {} where it goes.")
        tolerance = ROUNDING["float32"] if options.tolerance is None else options.tolerance
        python = PYTHON if self.request.against_python else "python3"  # The toolchain may have no Python of its own.
        script, *own = (
            ("slower.py", f"{options.slower:g}", INPUT) if options.slower else ("against.py", f"{tolerance:g}")
        )
        return Command((python, script, *own, options.against or "-"), drivers=drivers.files(f"common/{script}"))

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        if refusal := NoComparison.last_in(run.records):
            return Signature("diagnostic", refusal.why, "no comparison", message=refusal.why)
        if found and (difference := Difference.last_in(run.records)):
            return replace(found, detail=difference.how)
        return None if run.timed_out else found

    def plan(self, first: Observation) -> Plan[Any]:
        plan = super().plan(first)
        if not plan.target.is_comparison:
            raise ReducerError(f"To be compared, both sides must succeed and be repeatable, but {plan.target.summary}")
        return plan
