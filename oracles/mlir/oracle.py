"""`mlir-opt` and its kin, such as `triton-opt` and `mlir-translate`, alone or joined in a pipeline."""

import bisect
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from reducer.contracts import (
    INPUT,
    Alternative,
    Case,
    Command,
    Culprit,
    Findings,
    Form,
    Job,
    Lowered,
    Observation,
    Plan,
    Program,
    Request,
    Rerun,
    Run,
    Signature,
    matches,
)

from ..common.answers import NoAnswer, passes
from . import BACKEND, NEEDED_TO_PARSE, SUFFIXES, TOOL, controls, implied, pass_pipeline, role, shell
from .steps import Steps
from .tools import ToolOracle

OUTPUT = "printed.mlir"
GLANCE_SECONDS = 5  # Before the search, passes that take longer than this are not waited for.
_TRACKERS = {
    "triton": "https://github.com/triton-lang/triton/issues",
    "iree": "https://github.com/iree-org/iree/issues",
    "circt": "https://github.com/llvm/circt/issues",
    "torch-mlir": "https://github.com/llvm/torch-mlir/issues",
    "stablehlo": "https://github.com/openxla/stablehlo/issues",
    "mlir": "https://github.com/llvm/llvm-project/issues",
}


class MlirOracle(ToolOracle):
    backend = BACKEND
    suffixes = SUFFIXES

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 11 if any(role(tool) not in (None, "llvm") for tool in cls.tools_of(request, program)) else 0

    def diagnose(self, first: Observation, rerun: Rerun) -> Observation:
        """A reproducer's own pipeline can only be shrunk on the command line, so it is moved there."""
        seen = super().diagnose(first, rerun)
        command = seen.case.command
        words = [word for word in command.words if not word.endswith("-run-reproducer")]
        if not seen.signature or len(words) == len(command.words) or self.request.options.keep_command:
            return seen
        text = self.reprint(seen.case, "readable") if seen.case.program.name.endswith("bc") else None
        flags = implied.embedded_pipeline(text or seen.case.program.listing()[0])
        moved = rerun.under(replace(command, words=(*words, *flags))) if flags else seen
        return moved if matches(seen.signature, moved.signature) else seen

    def plan(self, first: Observation) -> Plan[Any]:
        plan = super().plan(first)
        tool = TOOL.fullmatch(os.path.basename(self.reader(first.case.command)[0]))
        tracker = plan.tracker or (_TRACKERS.get(tool["project"]) if tool else None)
        return replace(plan, alternatives=tuple(self._controls(first.case, plan.target)), tracker=tracker)

    def reprint(self, case: Case[Any], form: Form) -> str | None:
        return _text(self._parsed(case, form))

    def steps(self, command: Command) -> Sequence[str]:
        return self._steps(command).names

    def keeping(self, command: Command, steps: Sequence[int]) -> Command:
        return replace(command, words=self._steps(command).keeping(set(steps)))

    def advance(self, case: Case[Any], count: int, form: Form) -> str | None:
        return _text(self.run(self._printing(case, self._steps(case.command).first(count), form)))

    def simplified(self, case: Case[Any]) -> str | None:
        opt, flags = self._opt(case.command), filter(NEEDED_TO_PARSE.match, self.reader(case.command))
        folding = [(opt or "", INPUT, *flags, "--canonicalize", "--cse")]
        return _text(self.run(self._printing(case, folding, "explicit"))) if opt else None

    def failing_step(self, case: Case[Any], timeout: float | None = None) -> int | None:
        """The tool verifies after each pass, so the shortest prefix that fails ends in that step."""
        counts = range(1, len(self.steps(case.command)))
        with suppress(NoAnswer):
            return bisect.bisect_left(counts, True, key=lambda n: not passes(self._first_steps(case, n, timeout)))
        return None

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        versions = self.versions(case.command)
        parsed = self._parsed(case, "readable")
        if parsed and parsed.ok:
            return replace(self._blame(case, plan), input_valid=True, versions=versions)
        if not parsed or parsed.status != 1:  # A crash of the parser says nothing about the input.
            return Findings(versions=versions)
        reason = re.search(r"error: (.*)", parsed.output)
        fault = f"The reproducer fails its own verifier: {reason[1] if reason else parsed.output[:200]}"
        return Findings(False, fault if plan.target.kind == "diagnostic" else None, versions=versions)

    def lower(self, case: Case[Any], plan: Plan[Any]) -> Lowered | None:
        """Where one of LLVM's own tools is the stage that fails, its input is LLVM IR."""
        *before, last = shell.stages(case.command.words) or [("",)]
        if not before or role(last[0]) != "llvm" or case.command.wrapper:
            return None
        job = self.job(case.with_command(words=("sh", "-c", f"{shell.text_of(before)} > module.ll")))
        data = self.run(replace(job, collect=("module.ll",))).files.get("module.ll")
        return Lowered("module.ll", data, words=shell.reading_input([last])[0]) if data else None

    def culprit(self, case: Case[Any]) -> Culprit | None:
        steps = self.steps(case.command)
        if not steps or (at := self.failing_step(case)) is None:
            return None
        run, before = self._first_steps(case, at + 1), self.advance(case, at, "readable")
        if run.ok or run.accident or not before:
            return None
        does = "makes invalid IR or refuses its input" if run.status == 1 else "hangs" if run.timed_out else "crashes"
        does = self._difference if self.compares else does
        sentence = f"The pass {steps[at].lstrip('-')} {does}; it is number {at + 1} of {len(steps)}."
        return Culprit(steps[at], steps[at - 1] if at else None, sentence, {"before.mlir": before.encode()})

    def workarounds(self, plan: Plan[Any]) -> Iterator[Alternative]:
        steps = self._steps(plan.first.case.command)
        names = steps.names[: len(steps.names) - steps.ends_in_tool]
        for step in dict.fromkeys(names):
            yield Alternative(f"without {step}", partial(self._without, step))
        if names and all(step.startswith("-") for step in names) and "canonicalize" not in names[0]:
            yield Alternative("--canonicalize first", self._canonicalized)

    def _without(self, step: str, case: Case[Any]) -> Job:
        others = [at for at, each in enumerate(self.steps(case.command)) if _bare(each) != _bare(step)]
        return self.job(Case(case.program, self.keeping(case.command, others)))

    def _canonicalized(self, case: Case[Any]) -> Job:
        (tool, *arguments), *rest = shell.stages(case.command.words)
        return self.job(case.with_command(words=shell.joined([(tool, "--canonicalize", *arguments), *rest])))

    def _controls(self, case: Case[Any], signature: Signature) -> Iterator[Alternative]:
        opt, against = self._opt(case.command), self.request.options.against
        reference = shell.stages(("sh", "-c", against) if against else case.command.words)
        if not opt or not signature.is_weak or signature.kind == "custom":
            return
        if signature.is_comparison:
            if len(reference) > 1 and role(reference[0][0]) == "opt":
                checked = partial(controls.checked_run, self, opt, reference)
                yield Alternative("the reference's run-time checks", checked, always=True)
        elif signature.kind == "diagnostic":
            verifying = partial(self._printing, stages=[], form="readable")
            yield Alternative("the verifier", verifying, is_specific=controls.breaks_a_rule(signature))
        else:
            # A hang or a bare signal does not say where it happened, so a candidate could move it to an earlier pass.
            names = [_bare(step) for step in self.steps(case.command)]
            count = self.failing_step(case, min(GLANCE_SECONDS, self.request.options.timeout or GLANCE_SECONDS)) or 0
            if harmless := frozenset(names[:count]).difference(names[count:]):
                job = partial(self._only, harmless)
                yield Alternative("under the passes before the fault", job, known_to_pass=True, is_specific=False)

    def _only(self, names: Collection[str], case: Case[Any]) -> Job:
        kept = [at for at, step in enumerate(self.steps(case.command)) if _bare(step) in names]
        return self._printing(case, self._steps(self.keeping(case.command, kept)).first(len(kept)), "readable")

    def _blame(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        """Name the pass at fault in a result that is known to be valid."""
        steps, signature = self._steps(case.command), plan.target
        names = [_bare(step) for step in steps.names]
        if not names or steps.ends_in_tool or signature.kind == "custom" or not role(self.reader(case.command)[0]):
            return Findings()
        if self.compares and not self.request.options.against:  # Both sides run every pass.
            return Findings()
        if len(names) == 1:
            does = self._difference if signature.is_comparison else "fails"
            return Findings(facts=(f"The pass that {does} is {names[0]}.",), culprit=names[0])
        found = None if signature.kind == "hang" else self.culprit(case)
        return Findings(facts=(found.sentence,), culprit=_bare(found.name)) if found else Findings()

    @property
    def _difference(self) -> str:
        return "makes it slower" if self.request.options.slower else "changes the results"

    def _steps(self, command: Command) -> Steps:
        return Steps(command.words, self.request.options.against)

    def _first_steps(self, case: Case[Any], count: int, timeout: float | None = None) -> Run:
        if self.compares:
            job = self.plain_job(Case(case.program, self.keeping(case.command, range(count))))
            return self.run(replace(job, cached=True))
        job = self._printing(case, self._steps(case.command).first(count), "readable")
        return self.run(replace(job, timeout=timeout))

    def _opt(self, command: Command) -> str | None:
        """The tool that can print IR: the one that reads the input, or its sibling."""
        reader = self.reader(command)[0]
        folder, name = os.path.split(reader)
        tool = TOOL.fullmatch(name)
        if not tool or tool["role"] == "opt":
            return None if shell.line_of(command.words) and not tool else reader
        sibling = os.path.join(folder, f"{tool['project']}-opt{tool['release'] or ''}")
        return sibling if self.request.which(sibling) else None

    def _parsed(self, case: Case[Any], form: Form) -> Run | None:
        if not self._opt(case.command):
            return None
        return self.run(self._printing(case, [], form))

    def _printing(self, case: Case[Any], stages: Sequence[shell.Stage], form: Form) -> Job:
        """Write what these stages make of the program to a file. With no stages, that is the program itself."""
        flags = filter(NEEDED_TO_PARSE.match, pass_pipeline.joined(self.reader(case.command)))
        *before, last = stages or [(self._opt(case.command) or "", INPUT, *flags)]
        generic = ["--mlir-print-op-generic"] if form == "explicit" else []
        words = shell.joined([*before, (*last, *generic, "-o", OUTPUT)])
        return replace(self.job(case.with_command(words=words, wrapper=())), collect=(OUTPUT,), cached=True)


def _bare(step: str) -> str:
    """A pass's name without its options."""
    return re.split(r"[={ ]", step.lstrip("-"))[0]


def _text(run: Run | None) -> str | None:
    return run.files[OUTPUT].decode(errors="surrogateescape") if run and run.ok and OUTPUT in run.files else None
