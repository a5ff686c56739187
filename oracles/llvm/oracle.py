"""LLVM's tools, run by the user's own command."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from reducer.contracts import Alternative, Case, Findings, Job, Plan, Program, Request, Run, Signature, Variant

from ..common.command import CommandOracle
from . import BACKEND, TOOL

_LEVEL = re.compile(r"-O=?[0-3sz]")
_RUNNING = re.compile(r"""^\d+\.\s+Running pass ['"](.+?)['"] on """, re.MULTILINE)


def _tool(words: tuple[str, ...]) -> re.Match[str] | None:
    return TOOL.fullmatch(os.path.basename(words[0])) if words else None


def _at_level(case: Case[Any], level: str) -> Case[Any]:
    return case.with_command(words=(*(word for word in case.command.words if not _LEVEL.fullmatch(word)), level))


class LlvmOracle(CommandOracle):
    backend = BACKEND
    _pass: str | None = None  # This pass was running when the input failed.

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 12 if program.name.endswith((".ll", ".bc")) and _tool(request.words) else 0

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        self._pass = next(reversed(_RUNNING.findall(run.output)), None)

    def _has_levels(self, case: Case[Any]) -> bool:
        tool = _tool(case.command.words)
        return bool(tool and tool["name"].startswith(("llc", "clang")))

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        if self._has_levels(case) and "-O0" not in case.command.words:
            yield Alternative("at -O0", lambda candidate: self.job(_at_level(candidate, "-O0")))

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        signature = plan.target
        word, tool = case.command.words[0], _tool(case.command.words)
        if not tool:
            return Findings()
        version = re.search(r".*version.*", self.run(Job((word, "--version"), counted=False)).output)
        found = Findings(
            versions=(f"{tool[0]}: {version[0].strip()}",) if version else (),
            facts=(f"The input fails in the pass '{self._pass}'.",) if self._pass else (),
            culprit=self._pass,
        )
        assembler = self.request.which(os.path.join(os.path.dirname(word), f"llvm-as{tool['release'] or ''}"))
        if not assembler or not case.program.name.endswith(".ll"):
            return found
        verified = self.run(Job((assembler, "-disable-output", case.program.name), case.program.files, counted=False))
        if verified.status != 1:
            return replace(found, input_valid=verified.ok or None)
        reason = " ".join(verified.output.split()[1:])[:300]
        fault = f"LLVM's verifier refuses the reproducer: {reason}" if signature.kind == "diagnostic" else None
        return replace(found, input_valid=False, user_fault=fault)

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        for level in ("-O0", "-O1", "-O2", "-O3") if self._has_levels(case) else ():
            yield Variant(f"optimisation level {level}", _at_level(case, level))
