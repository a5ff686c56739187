"""`mlir-opt` and its kin: `triton-opt`, `iree-opt`, `mlir-translate`."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts import (
    INPUT,
    Case,
    Command,
    Culprit,
    Findings,
    Form,
    Job,
    Program,
    Request,
    Run,
    Signature,
    Variant,
)

from ..common.command import CommandOracle
from ..common.dumps import dumps
from . import BACKEND, NEEDED_TO_PARSE, TOOL, implied, pass_pipeline

_ANNOUNCING = ("--mlir-print-ir-before-all", "--mlir-disable-threading")
_TRACKERS = {
    "triton": "https://github.com/triton-lang/triton/issues",
    "iree": "https://github.com/iree-org/iree/issues",
    "circt": "https://github.com/llvm/circt/issues",
    "torch-mlir": "https://github.com/llvm/torch-mlir/issues",
    "stablehlo": "https://github.com/openxla/stablehlo/issues",
    "mlir": "https://github.com/llvm/llvm-project/issues",
}
OUTPUT = "printed.mlir"


class MlirOracle(CommandOracle):
    backend = BACKEND

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        if not program.name.endswith((".mlir", ".mlirbc", ".ttir", ".ttgir")):
            return 0
        words = request.words or implied.command_of(program)
        return 11 if words and TOOL.fullmatch(os.path.basename(words[0])) else 0

    def command(self, program: Program) -> Command:
        if not self.request.words and (words := implied.command_of(program)):
            self.request = replace(self.request, words=(implied.installed(words[0]), *words[1:]))
        return super().command(program)

    def narrowed(self, case: Case[Any]) -> Command | None:
        """A reproducer's own pipeline can only be shrunk on the command line."""
        words = [word for word in case.command.words if not word.endswith("-run-reproducer")]
        if len(words) == len(case.command.words) or self.request.options.keep_command:
            return None
        flags = implied.embedded_pipeline(case.program.listing()[0])
        return replace(case.command, words=(*words, *flags)) if flags else None

    @property
    def tracker(self) -> str | None:  # type: ignore[override]
        tool = TOOL.fullmatch(os.path.basename(self.request.words[0]))
        return _TRACKERS.get(tool["project"]) if tool else None

    def reprint(self, case: Case[Any], form: Form) -> str | None:
        return _printed(self._through_opt(case, [], form))

    def steps(self, command: Command) -> Sequence[str]:
        return pass_pipeline.passes(command.words) if self._opt(command) == command.words[0] else ()

    def keeping(self, command: Command, steps: Sequence[int]) -> Command:
        return replace(command, words=pass_pipeline.keeping(command.words, set(steps)))

    def advance(self, case: Case[Any], count: int, form: Form) -> str | None:
        return _printed(self._first_passes(case, count, form))

    def last_begun(self, case: Case[Any]) -> Sequence[int]:
        flags = (flag for flag in _ANNOUNCING if flag.lstrip("-") not in " ".join(case.command.words))
        job = self.job(case.with_command(words=(*case.command.words, *flags), wrapper=()))
        begun = [dump.name for dump in dumps(self.run(job).output) if dump.is_input]
        names = (re.split(r"[={ ]", step.lstrip("-"))[0] for step in self.steps(case.command))
        return [at for at, name in enumerate(names) if name in begun[-1:]]

    def findings(self, case: Case[Any], signature: Signature) -> Findings:
        tool, parsed = case.command.words[0], self._through_opt(case, [], "readable")
        version = re.search(r".*version.*", self.run(Job((tool, "--version"), counted=False)).output)
        versions = (f"{os.path.basename(tool)}: {version[0].strip()}",) if version else ()
        if parsed is None or parsed.ok or parsed.status != 1:  # a crash of the parser says nothing of the input
            return Findings(True if parsed and parsed.ok else None, versions=versions)
        reason = re.search(r"error: (.*)", parsed.output)
        fault = f"The input fails its own verifier: {reason[1] if reason else parsed.output[:200]}"
        return Findings(False, fault if signature.kind == "diagnostic" else None, versions=versions)

    def culprit(self, case: Case[Any]) -> Culprit | None:
        """The tool verifies after each pass, so the shortest prefix that fails ends in the pass at fault."""
        steps = self.steps(case.command)
        good, bad, before = 0, len(steps), self.reprint(case, "readable")
        while bad - good > 1:
            middle = (good + bad) // 2
            if (text := self.advance(case, middle, "readable")) is None:
                bad = middle
            else:
                good, before = middle, text
        run = self._first_passes(case, bad, "readable") if steps and before is not None else None
        if not run or run.ok or before is None:
            return None
        does = "makes invalid IR or refuses its input" if run.status == 1 else "hangs" if run.timed_out else "crashes"
        sentence = f"The pass {steps[good].lstrip('-')} {does}; it is number {bad} of {len(steps)}."
        return Culprit(steps[good], steps[good - 1] if good else None, sentence, {"before.mlir": before.encode()})

    def variants(self, case: Case[Any]) -> Iterator[Variant]:
        steps, (tool, *arguments) = self.steps(case.command), pass_pipeline.joined(case.command.words)
        for at, step in enumerate(steps):
            others = [number for number in range(len(steps)) if number != at]
            yield Variant(f"without {step}", Case(case.program, self.keeping(case.command, others)))
        if steps and all(step.startswith("-") for step in steps) and "canonicalize" not in steps[0]:
            yield Variant("--canonicalize first", case.with_command(words=(tool, "--canonicalize", *arguments)))

    def _opt(self, command: Command) -> str | None:
        """The tool that can print IR: this one, or its sibling."""
        folder, name = os.path.split(command.words[0])
        tool = TOOL.fullmatch(name)
        if not tool or tool["role"] == "opt":
            return command.words[0]
        sibling = os.path.join(folder, f"{tool['project']}-opt{tool['release'] or ''}")
        return sibling if shutil.which(sibling) else None

    def _first_passes(self, case: Case[Any], count: int, form: Form) -> Run | None:
        words = pass_pipeline.keeping(case.command.words, range(count))
        return self._through_opt(case, [word for word in words[1:] if pass_pipeline.passes(["", word])], form)

    def _through_opt(self, case: Case[Any], passes: list[str], form: Form) -> Run | None:
        tool = self._opt(case.command)
        if not tool:
            return None
        flags = [word for word in case.command.words[1:] if NEEDED_TO_PARSE.match(word)]
        flags += ["--mlir-print-op-generic"] if form == "explicit" else []
        job = self.job(case.with_command(words=(tool, INPUT, *flags, *passes, "-o", OUTPUT), wrapper=()))
        return self.run(replace(job, collect=(OUTPUT,)))


def _printed(run: Run | None) -> str | None:
    return run.files[OUTPUT].decode(errors="surrogateescape") if run and run.ok and OUTPUT in run.files else None
