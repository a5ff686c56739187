"""Hidet, through its ONNX importer: by the user's script, or by a driver that feeds the declared types."""

import re
import site
from dataclasses import replace
from typing import Any

from reducer.contracts import INPUT, PYTHON, Case, Command, Job, Plan, Program, ReducerError, Request, Signature

from ..common import drivers
from ..common.command import command_imports
from ..onnx.oracle import OnnxOracle, declared_types
from ..onnx.settings import MODEL, as_words
from . import BACKEND

_ARGUMENT = re.compile(r"(\w+)=(b?float\d+|u?int\d+|bool)")


class HidetOracle(OnnxOracle):
    backend = BACKEND
    settings = ("device", "optimize", "space")

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 10 if program.name == MODEL and command_imports(request, "hidet") else 0

    def command(self, program: Program) -> Command:
        if program.name != MODEL:
            raise ReducerError("The oracle hidet takes an .onnx model.")
        if self.request.words:
            return super().command(program)
        words = (PYTHON, "compile_model.py", INPUT, *as_words(self.request.options.settings))
        return Command(words, self.environment(), {"compile_model.py": drivers.source("hidet/hidet_compile.py")})

    def feeds_by_itself(self, command: Command) -> bool:
        return "compile_model.py" in command.drivers

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        """Hidet writes its settings and its kernel cache under the home folder, which the sandbox keeps read-only."""
        job = super().plain_job(case, python)
        return replace(job, env={**job.env, "HOME": ".", "PYTHONUSERBASE": site.getuserbase()})

    def is_crash(self, signature: Signature) -> bool:
        return super().is_crash(signature) or signature.cause.startswith("hidet ")

    def wrong_input_type(self, case: Case[Any], plan: Plan[Any]) -> str | None:
        """Hidet takes the types of its inputs from the script, and never compares them with the model's."""
        arguments = dict(_ARGUMENT.findall(plan.target.excerpt.partition("\n")[0]))
        if arguments and self.request.words and case.program.stats.units == 1:
            for name, declared in declared_types(case.program).items():
                if declared not in arguments.values():
                    given = ", ".join(f"{argument}={dtype}" for argument, dtype in arguments.items())
                    return f"The model declares its input {name!r} as {declared}, but the script gives Hidet {given}."
        return super().wrong_input_type(case, plan)
