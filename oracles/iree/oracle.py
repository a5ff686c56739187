"""`iree-compile` and `iree-opt`. The compiler has no list of passes to shorten, but it can stop after any phase."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from reducer.contracts import (
    INPUT,
    Alternative,
    Case,
    Command,
    Culprit,
    Findings,
    Job,
    Lowered,
    Plan,
    Program,
    Request,
    Run,
    Runner,
    Signature,
    Variant,
)

from ..mlir import shell
from ..mlir.oracle import MlirOracle
from ..mlir.run_lines import RunLine
from . import BACKEND, flags
from .descent import Descent
from .reproducers import for_iree

_PHASE_FILE = re.compile(r"\.\d+\.([\w-]+)\.mlir$")
QUICK_SECONDS = 10  # A slower input is not compiled a second time, to its end, for the sake of a control.


class IreeOracle(MlirOracle):
    backend = BACKEND

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self._failing_phase: str | None = None
        self._seconds = 0.0
        self._descents: dict[str, Descent] = {}

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 12 if any(re.fullmatch(BACKEND.tools, tool) for tool in cls.tools_of(request, program)) else 0

    @classmethod
    def own_commands(cls, request: Request, program: Program) -> list[RunLine]:
        lines = super().own_commands(request, program)
        return [replace(line, stages=list(map(for_iree, line.stages))) for line in lines]

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        """A candidate is stopped once it is through the phase in which the input failed."""
        job = super().job(case, python)
        if python:
            return job
        stop = [f"--compile-to={self._failing_phase}"] if self._failing_phase and _is_whole(case.command) else []
        return replace(job, argv=(_native(self.request.which(job.argv[0])) or job.argv[0], *job.argv[1:], *stop))

    def first_job(self, case: Case[Any]) -> Job:
        """This run shows which phases pass. Its stack has symbols, because they often name the op at fault."""
        if not _is_whole(case.command) or flags.has(case.command.words, "dump-compilation-phases-to"):
            return super().first_job(case)
        job = self.plain_job(case)
        short = (flag for flag in flags.SHORT_DUMPS if not flags.has(job.argv, flag[2:].partition("=")[0]))
        return replace(job, argv=(*job.argv, "--dump-compilation-phases-to=phases", *short), collect=("phases/*",))

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        passed = {hit[1] for name in run.files if (hit := _PHASE_FILE.search(name))}
        later = flags.PHASES[max((at + 1 for at, name in enumerate(flags.PHASES) if name in passed), default=0) :]
        # With no dump at all, a run from the start failed in the first phase. Of any other run nothing is known.
        watched = passed or (self.first_job(case).collect and not flags.has(case.command.words, "compile-from"))
        steady = watched and signature.kind != "custom"
        self._failing_phase, self._seconds = next(iter(later), None) if steady else None, run.seconds

    def controls(self, case: Case[Any], signature: Signature) -> Iterator[Alternative]:
        yield from super().controls(case, signature)
        late = self._failing_phase in flags.PHASES[flags.FIRST_OF_TARGET :]
        if late and signature.is_weak and self._seconds < QUICK_SECONDS:
            for name, _ in list(flags.other_targets(case.command.words))[:1]:

                def retargeted(each: Case[Any], name: str = name) -> Job:
                    return self.plain_job(each.with_command(words=dict(flags.other_targets(each.command.words))[name]))

                yield Alternative(f"when compiled for {name}", retargeted)

    def culprit(self, case: Case[Any]) -> Culprit | None:
        return self._descent(case).culprit if _compiles(case.command) else super().culprit(case)

    def lower(self, case: Case[Any], plan: Plan[Any]) -> Lowered | None:
        return self._descent(case).lowered() if _compiles(case.command) else super().lower(case, plan)

    def variants(self, case: Case[Any]) -> Iterator[Variant]:
        self._failing_phase = None  # A variant only passes if it compiles to the end.
        yield from super().variants(case)
        if not _compiles(case.command):
            return
        for name, words in flags.other_targets(case.command.words):
            yield Variant(f"target {name}", case.with_command(words=words))
        known = self.run(Job((case.command.words[0], "--help"), counted=False)).output
        for flag in filter(lambda flag: flag.partition("=")[0] in known, _OPTIONS):
            others = flags.without(case.command.words, flag[2:].partition("=")[0])
            yield Variant(flag, case.with_command(words=(*others, flag)))

    def _blame(self, case: Case[Any], signature: Signature) -> Findings:
        if signature.kind == "mismatch":
            blamed, reference = super()._blame(case, signature), self.request.options.against
            return blamed if blamed.facts else Findings(facts=_differing_flags(case.command.words, reference))
        if not _compiles(case.command) or signature.kind == "custom":
            return super()._blame(case, signature)
        found = self._descent(case).culprit
        phase = f"It fails in the phase {self._failing_phase}." if self._failing_phase else None
        facts = tuple(filter(None, (phase, found.sentence if found else None)))
        return Findings(facts=facts, culprit=found.name if found else None)

    def _descent(self, case: Case[Any]) -> Descent:
        return self._descents.setdefault(case.digest, Descent(self, case))


_OPTIONS = (
    *(f"--iree-opt-level=O{level}" for level in (0, 2, 3)),
    *("--iree-opt-data-tiling=false", "--iree-opt-data-tiling=true", "--iree-opt-const-eval=false"),
)


def _compiles(command: Command) -> bool:
    return os.path.basename(command.words[0]) == "iree-compile" and not command.wrapper


def _is_whole(command: Command) -> bool:
    """Whether the command goes on to the compiler's last phase."""
    return _compiles(command) and not flags.has(command.words, "compile-to", "compile-mode")


@cache
def _native(script: str | None) -> str | None:
    """The program that a console script of IREE's wheel starts. The script takes longer than a small run does."""
    if not script or "IREE_TOOL_PATH" in os.environ or not re.fullmatch(BACKEND.tools, name := Path(script).name):
        return None
    with open(script, "rb") as file:
        is_wrapper = b"iree.compiler.tools.scripts" in file.read(1024)
    found = list(Path(script).parents[1].glob(f"lib/python*/site-packages/iree/compiler/_mlir_libs/{name}"))
    return str(found[0]) if is_wrapper and len(found) == 1 else None


def _differing_flags(words: Sequence[str], reference: str | None) -> tuple[str, ...]:
    def given(command: Sequence[str]) -> list[str]:
        return [word for stage in shell.tools(command) if INPUT in stage for word in stage if word.startswith("--")]

    ours, theirs = given(words), given(("sh", "-c", reference or ""))
    only = {"the command": [f for f in ours if f not in theirs], "the reference": [f for f in theirs if f not in ours]}
    return tuple(f"Only {side} has {' '.join(found)}." for side, found in only.items() if found and theirs)
