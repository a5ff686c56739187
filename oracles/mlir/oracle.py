"""`mlir-opt` and its kin, such as `triton-opt` and `mlir-translate`, alone or joined in a pipeline."""

import os
import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import replace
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
    Plan,
    Program,
    Request,
    Run,
    Runner,
    Signature,
    Variant,
)

from ..common.command import CommandOracle
from ..common.dumps import dumps
from ..common.legacy import Restart
from . import BACKEND, NEEDED_TO_PARSE, SUFFIXES, TOOL, controls, implied, is_known_tool, pass_pipeline, role, shell
from .run_lines import RunLine
from .steps import Steps

_ANNOUNCING = ("--mlir-print-ir-before-all", "--mlir-disable-threading")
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


class MlirOracle(CommandOracle):
    backend = BACKEND

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self._lines: list[RunLine] = []  # These are the input's own commands. The first is the one being tried.

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 11 if any(role(tool) not in (None, "llvm") for tool in cls.tools_of(request, program)) else 0

    @classmethod
    def own_commands(cls, request: Request, program: Program) -> list[RunLine]:
        return implied.commands_of(program, request)

    @classmethod
    def tools_of(cls, request: Request, program: Program) -> list[str]:
        """The names of the tools that would be run on this program, if it is MLIR."""
        if not program.name.endswith(SUFFIXES):
            return []
        lines = [] if request.words else cls.own_commands(request, program)[:1]
        stages = lines[0].stages if lines else shell.tools(request.words) if request.words else []
        return [os.path.basename(stage[0]) for stage in stages]

    def command(self, program: Program) -> Command:
        if not self.request.words:
            self._lines = implied.installed(self.own_commands(self.request, program), self.request)
        if self._lines:
            return self._next_line()
        command, options = super().command(program), self.request.options
        stages = shell.stages(command.words)
        needs_no_shell = len(stages) == 1 and not options.keep_command and not self._compares
        return replace(command, words=stages[0]) if needs_no_shell else command

    def first_job(self, case: Case[Any]) -> Job:
        job = self.job(case)
        return replace(job, argv=(*job.argv[:2], shell.reporting(job.argv[2]))) if self._is_pipeline(case) else job

    def reconsider(self, case: Case[Any], signature: Signature | None, run: Run) -> Restart | None:
        """A shell gives only the status of a pipeline's last stage, so the command is cut after the one that fails."""
        stages = shell.stages(case.command.words)
        failed = [each["from_end"] for each in run.told("stage") if each["status"] not in (0, 128 + signal.SIGPIPE)]
        end = len(stages) + 1 - max(failed, default=1)
        if 0 < end < len(stages) and is_known_tool(stages[end - 1][0]) and not self.request.options.match:
            why = f"Stage {end} of the pipeline's {len(stages)} fails, so those after it are left out."
            return Restart(why, command=replace(case.command, words=shell.joined(stages[:end])))
        expected = signature and signature.kind == "diagnostic" and self._lines and self._lines[0].expects_error
        if (not signature or expected) and self._lines[1:]:
            del self._lines[0]
            return Restart(command=self._next_line())
        return None

    def controls(self, case: Case[Any], signature: Signature) -> Iterator[Alternative]:
        opt, against = self._opt(case.command), self.request.options.against
        reference = shell.stages(("sh", "-c", against) if against else case.command.words)
        if not opt or not signature.is_weak or signature.kind == "custom":
            return
        if signature.kind == "mismatch":
            if len(reference) > 1 and role(reference[0][0]) == "opt":

                def checked(each: Case[Any]) -> Job:
                    return controls.checked_run(self.plain_job(each), each.program.name, opt, reference)

                yield Alternative("the reference's run-time checks", checked, always=True)
        elif signature.kind == "diagnostic":
            if controls.breaks_a_rule(signature):
                yield Alternative("the verifier", lambda each: self._printing(each, [], "readable"))
        elif harmless := self._harmless_passes(case):

            def before_the_fault(each: Case[Any]) -> Job:
                kept = [at for at, step in enumerate(self.steps(each.command)) if _bare(step) in harmless]
                shorter = self._steps(self.keeping(each.command, kept))
                return self._printing(each, shorter.first(len(kept)), "readable")

            yield Alternative(
                "under the passes before the fault", before_the_fault, known_to_pass=True, is_specific=False
            )

    def narrowed(self, case: Case[Any]) -> Command | None:
        """A reproducer's own pipeline can only be shrunk on the command line."""
        words = [word for word in case.command.words if not word.endswith("-run-reproducer")]
        if len(words) == len(case.command.words) or self.request.options.keep_command:
            return None
        flags = implied.embedded_pipeline(case.program.listing()[0])
        return replace(case.command, words=(*words, *flags)) if flags else None

    @property
    def tracker(self) -> str | None:  # type: ignore[override]
        tools = (TOOL.fullmatch(os.path.basename(stage[0])) for stage in shell.tools(self.request.words))
        return next((_TRACKERS.get(tool["project"]) for tool in tools if tool), None)

    def reprint(self, case: Case[Any], form: Form) -> str | None:
        return _text(self._parsed(case, form))

    def steps(self, command: Command) -> Sequence[str]:
        return self._steps(command).names

    def keeping(self, command: Command, steps: Sequence[int]) -> Command:
        return replace(command, words=self._steps(command).keeping(set(steps)))

    def advance(self, case: Case[Any], count: int, form: Form) -> str | None:
        return _text(self.run(self._printing(case, self._steps(case.command).first(count), form)))

    def last_begun(self, case: Case[Any]) -> Sequence[int]:
        steps = self._steps(case.command)
        if steps.ends_in_tool or case.command.wrapper:
            return [len(steps.names) - 1] * steps.ends_in_tool
        *before, last = shell.stages(case.command.words)
        flags = (flag for flag in _ANNOUNCING if flag.lstrip("-") not in " ".join(last))
        job = self.job(case.with_command(words=shell.joined([*before, (*last, *flags)])))
        begun = [dump.name for dump in dumps(self.run(job).output) if dump.is_input]
        return [at for at, step in enumerate(steps.names) if _bare(step) in begun[-1:]]

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        signature = plan.target
        tools = dict.fromkeys(stage[0] for stage in shell.tools(case.command.words) if is_known_tool(stage[0]))
        versions = tuple(filter(None, map(self._version, tools or case.command.words[:1])))
        parsed = self._parsed(case, "readable")
        if parsed and parsed.ok:
            return replace(self._blame(case, signature), input_valid=True, versions=versions)
        if not parsed or parsed.status != 1:  # A crash of the parser says nothing about the input.
            return Findings(versions=versions)
        reason = re.search(r"error: (.*)", parsed.output)
        fault = f"The reproducer fails its own verifier: {reason[1] if reason else parsed.output[:200]}"
        return Findings(False, fault if signature.kind == "diagnostic" else None, versions=versions)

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
        at, before, run = self._first_failing(case) if steps else (0, None, None)
        before = before or self.reprint(case, "readable")
        run = run or (self._first_steps(case, at + 1) if steps and before else None)
        if not run or run.ok or not before:
            return None
        does = "makes invalid IR or refuses its input" if run.status == 1 else "hangs" if run.timed_out else "crashes"
        does = "changes the results" if self._compares else does
        sentence = f"The pass {steps[at].lstrip('-')} {does}; it is number {at + 1} of {len(steps)}."
        return Culprit(steps[at], steps[at - 1] if at else None, sentence, {"before.mlir": before.encode()})

    def variants(self, case: Case[Any]) -> Iterator[Variant]:
        steps = self._steps(case.command)
        passes = steps.names[: len(steps.names) - steps.ends_in_tool]
        for at, step in enumerate(passes):
            others = [number for number in range(len(passes)) if number != at]
            yield Variant(f"without {step}", Case(case.program, self.keeping(case.command, others)))
        if passes and all(step.startswith("-") for step in passes) and "canonicalize" not in passes[0]:
            (tool, *arguments), *rest = shell.stages(case.command.words)
            words = shell.joined([(tool, "--canonicalize", *arguments), *rest])
            yield Variant("--canonicalize first", case.with_command(words=words))

    def _harmless_passes(self, case: Case[Any]) -> set[str]:
        """The passes that the input gets through, unless they come again later.

        Nothing in a hang or a bare signal says where it happened, so a candidate could move it into one of these.
        """
        names = [_bare(step) for step in self.steps(case.command)]
        count = self._first_failing(case, min(GLANCE_SECONDS, self.request.options.timeout or GLANCE_SECONDS))[0]
        return set(names[:count]) - set(names[count:])

    def _blame(self, case: Case[Any], signature: Signature) -> Findings:
        """Name the pass at fault in a result that is known to be valid."""
        steps = self._steps(case.command)
        names = [_bare(step) for step in steps.names]
        if not names or steps.ends_in_tool or signature.kind == "custom" or not role(self._reader(case.command)[0]):
            return Findings()
        if self._compares and not self.request.options.against:  # Both sides run every pass.
            return Findings()
        if len(names) == 1:
            does = "changes the results" if signature.kind == "mismatch" else "fails"
            return Findings(facts=(f"The pass that {does} is {names[0]}.",), culprit=names[0])
        found = None if signature.kind == "hang" else self.culprit(case)
        return Findings(facts=(found.sentence,), culprit=_bare(found.name)) if found else Findings()

    @property
    def _compares(self) -> bool:
        return bool(self.request.options.against or self.request.against_python)

    def _next_line(self) -> Command:
        line = self._lines[0]
        self.request = replace(self.request, words=shell.joined(line.stages))
        return Command(self.request.words, self.environment() | line.env)

    def _is_pipeline(self, case: Case[Any]) -> bool:
        return len(shell.stages(case.command.words)) > 1 and not case.command.wrapper

    def _steps(self, command: Command) -> Steps:
        return Steps(command.words, self.request.options.against)

    def _first_steps(self, case: Case[Any], count: int, timeout: float | None = None) -> Run:
        if self._compares:
            return self.run(self.plain_job(Case(case.program, self.keeping(case.command, range(count)))))
        job = self._printing(case, self._steps(case.command).first(count), "readable")
        return self.run(replace(job, timeout=timeout))

    def _first_failing(self, case: Case[Any], timeout: float | None = None) -> tuple[int, str | None, Run | None]:
        """The position of the step at fault, with the IR before it and its run if the search came by them.

        The tool verifies after each pass, so the shortest prefix that fails ends in that step.
        """
        good, bad, before, failing = 0, len(self.steps(case.command)), None, None
        while bad - good > 1:
            middle = (good + bad) // 2
            if (run := self._first_steps(case, middle, timeout)).ok:
                good, before = middle, _text(run) or self.advance(case, middle, "readable")
            else:
                bad, failing = middle, run
        return good, before, failing

    def _version(self, tool: str) -> str | None:
        version = re.search(r".*version.*", self.run(Job((tool, "--version"), counted=False)).output)
        return f"{os.path.basename(tool)}: {version[0].strip()}" if version else None

    def _reader(self, command: Command) -> shell.Stage:
        """The command that reads the input."""
        tools = shell.tools(command.words)
        return next((stage for stage in tools if is_known_tool(stage[0])), command.words)

    def _opt(self, command: Command) -> str | None:
        """The tool that can print IR: the one that reads the input, or its sibling."""
        reader = self._reader(command)[0]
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
        flags = filter(NEEDED_TO_PARSE.match, pass_pipeline.joined(self._reader(case.command)))
        *before, last = stages or [(self._opt(case.command) or "", INPUT, *flags)]
        generic = ["--mlir-print-op-generic"] if form == "explicit" else []
        words = shell.joined([*before, (*last, *generic, "-o", OUTPUT)])
        return replace(self.job(case.with_command(words=words, wrapper=())), collect=(OUTPUT,))


def _bare(step: str) -> str:
    """A pass's name without its options."""
    return re.split(r"[={ ]", step.lstrip("-"))[0]


def _text(run: Run | None) -> str | None:
    return run.files[OUTPUT].decode(errors="surrogateescape") if run and run.ok and OUTPUT in run.files else None
