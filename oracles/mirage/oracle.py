"""Mirage: a script that builds a kernel graph and aborts in the builder, the search or the transpiler."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts import Case, Command, DoesNotFail, Findings, Job, Plan, Program, Request, Run, Signature, Warm
from reducer.contracts.recording import BuilderCall

from ..common import drivers, gpu
from ..common.command import command_imports, starts_python
from ..python.oracle import PythonOracle, imports
from . import BACKEND

WARM = Warm.importing(["mirage"])
# A candidate is smaller than the input, so one that runs this much longer has got past the failure.
SLOWER, SLACK_SECONDS = 3, 1.0


class MirageOracle(PythonOracle):
    backend = BACKEND
    settings = ("call",)

    _seconds: float | None = None
    _on_input = False

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 20 if "mirage" in imports(program) or command_imports(request, "mirage") else 0

    def command(self, program: Program) -> Command:
        self._on_input = True
        return super().command(program)

    def _under(self, driver: str, job: Job, *words: str) -> Job:
        files = {**job.files, driver: drivers.source(f"mirage/{driver}")}
        return replace(job, argv=(job.argv[0], driver, *words, *job.argv[1:]), files=files, warm=WARM)

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        job = self.plain_job(case, python)
        if not starts_python(case.command):
            return job
        if self._seconds is None or job.argv[1] == "-m":
            return replace(job, warm=WARM)
        return self._under("mirage_watch.py", job, str(self._seconds), gpu.NOT_FOUND)

    def first_job(self, case: Case[Any]) -> Job:
        """The graph is recorded by a driver of its own, so the first run is not traced."""
        return self.job(case)

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        self._on_input = False
        if signature.kind != "hang":
            self._seconds = SLOWER * run.seconds + SLACK_SECONDS
        elif not self.request.options.timeout:
            raise DoesNotFail("The input is still running, and a search may take hours; set --timeout if it is a hang.")

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        wants_gpu = re.search(gpu.NOT_FOUND, run.output)
        if wants_gpu and self._on_input:
            raise DoesNotFail(
                "The input gets as far as asking for a GPU, and finds none; shrink it where there is one."
            )
        return None if wants_gpu else found

    def record(self, case: Case[Any]) -> Sequence[BuilderCall]:
        if not starts_python(case.command):
            return ()
        run = self.run(replace(self._under("mirage_record.py", self.plain_job(case)), collect=("calls",)))
        entries: dict[int, dict[str, Any]] = {}
        for line in run.files.get("calls", b"").split(b"\n")[:-1]:
            entry = json.loads(line)
            entries.setdefault(entry["call"], {}).update(entry)
        return [
            BuilderCall(each["name"], each["receiver"], each["arguments"], "result" in each, each.get("result"))
            for each in entries.values()
            if not (each["nested"] and "result" in each)
        ]

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        job = self._under("mirage_build.py", Job((self.request.python,), env=case.command.env))
        build = self.run(replace(job, collect=("build",))).files.get("build")
        return Findings(versions=(build.decode(),) if build else ())
