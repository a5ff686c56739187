"""A Python callable as the oracle. It runs in a subprocess, so that its segfault is a verdict."""

import os
import sys
from dataclasses import replace
from typing import Any

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Job,
    Oracle,
    Program,
    ReducerError,
    Request,
    Run,
    Signature,
    Warm,
)

from . import drivers
from .script import declared

_SAYS = "the oracle returns true for this input"  # The driver call.py prints this.


class CallableOracle(Oracle):
    flags = ()

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 100 if callable(request.options.oracle) else 0

    def command(self, program: Program) -> Command:
        import cloudpickle

        try:
            pickled = cloudpickle.dumps(self.request.options.oracle)
        except Exception as error:
            raise ReducerError(f"The oracle cannot be carried into a subprocess: {error}.") from None
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        files = {"call.py": drivers.source("common/call.py"), "oracle.pickle": pickled}
        return Command((PYTHON, "call.py", INPUT), {"PYTHONPATH": path}, files)

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        return replace(self.plain_job(case, python), warm=Warm.importing(["cloudpickle", "pathlib"]))

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        return declared(run, _SAYS) or found
