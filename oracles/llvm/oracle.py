"""LLVM's tools, run by the user's command or by a test's RUN lines."""

import os
import re
from dataclasses import replace
from typing import Any

from reducer.contracts import Case, Findings, Job, Observation, Plan, Program, ReducerError, Request, Run

from . import BACKEND, TOOL
from .levels import LevelsOracle

_RUNNING = re.compile(r"""^\d+\.\s+Running pass ['"](.+?)['"] on """, re.MULTILINE)


class LlvmOracle(LevelsOracle):
    backend = BACKEND
    suffixes = (".ll", ".bc")

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 12 if any(map(TOOL.fullmatch, cls.tools_of(request, program))) else 0

    def plan(self, first: Observation) -> Plan[Any]:
        plan, is_bitcode = super().plan(first), first.case.program.name.endswith(".bc")
        if is_bitcode and plan.target.kind == "diagnostic" and (read := self._read(first.case)) and read.status == 1:
            raise ReducerError(f"This release cannot read the bitcode ({plan.target.summary}); use one that wrote it.")
        return plan

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        running = next(reversed(_RUNNING.findall(plan.first.run.output)), None)
        facts = (f"The input fails in the pass '{running}'.",) if running else ()
        found, read = Findings(versions=self.versions(case.command), facts=facts, culprit=running), self._read(case)
        if not read or read.status != 1:
            return replace(found, input_valid=True if read and read.ok else None)
        reason = " ".join(read.output.split()[1:])[:300]
        fault = f"LLVM's verifier refuses the reproducer: {reason}" if plan.target.kind == "diagnostic" else None
        return replace(found, input_valid=False, user_fault=fault)

    def _read(self, case: Case[Any]) -> Run | None:
        """Have the release of the command's first tool parse and verify the program."""
        name = case.program.name
        folder, first = os.path.split(self.reader(case.command)[0])
        tool, reader = TOOL.fullmatch(first), "llvm-as" if name.endswith(".ll") else "llvm-dis"
        path = tool and self.request.which(os.path.join(folder, reader + (tool["release"] or "")))
        return self.run(Job((path, name, "-o", os.devnull), case.program.files, counted=False)) if path else None
