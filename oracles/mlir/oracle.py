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
from . import pass_pipeline

_TOOL = re.compile(r"(?P<project>[\w.+-]*?)-?(?P<role>opt|translate|compile|(?:cpu-)?runner|reduce)(?P<release>-\d+)?")
_NEEDED_TO_PARSE = re.compile(r"--?(?:load-|irdl-file|no-implicit-module|allow-unregistered)")
_ANNOUNCING = ("--mlir-print-ir-before-all", "--mlir-disable-threading")
_BEGUN = re.compile(r"IR Dump Before [^\n]*? \(([\w-]+)\)")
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
    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        is_ir = program.name.endswith((".mlir", ".mlirbc", ".ttir", ".ttgir"))
        return 10 if is_ir and request.words and _TOOL.fullmatch(os.path.basename(request.words[0])) else 0

    @property
    def tracker(self) -> str | None:  # type: ignore[override]
        tool = _TOOL.fullmatch(os.path.basename(self.request.words[0]))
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
        begun = _BEGUN.findall(self.run(self.job(case.with_command(words=(*case.command.words, *flags)))).output)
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
        tool = _TOOL.fullmatch(name)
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
        flags = [word for word in case.command.words[1:] if _NEEDED_TO_PARSE.match(word)]
        flags += ["--mlir-print-op-generic"] if form == "explicit" else []
        job = self.job(case.with_command(words=(tool, INPUT, *flags, *passes, "-o", OUTPUT)))
        return self.run(replace(job, collect=(OUTPUT,)))


def _printed(run: Run | None) -> str | None:
    return run.files[OUTPUT].decode(errors="surrogateescape") if run and run.ok and OUTPUT in run.files else None
