"""A back end that runs ONNX models through a driver of ours: it crashes, or its results differ from a reference."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from reducer.contracts import (
    INPUT,
    PYTHON,
    Alternative,
    Case,
    Command,
    DoesNotFail,
    Findings,
    Job,
    Observation,
    Plan,
    Program,
    ReducerError,
    Rerun,
    Run,
    Signature,
    Standalone,
    Warm,
    matches,
)
from reducer.contracts.signature import difference

from ..common import drivers
from ..common.against import as_a_diff
from ..common.drivers.measures import Measured
from ..common.drivers.runtime import Difference
from . import made_up, standalone, usage
from . import settings as own
from .drivers.records import Stage
from .oracle import UNDER_THE_EVALUATOR, OnnxFacts, OnnxOracle
from .settings import COMPARE, COMPARING, MODEL, MODEL_IO, RUN, is_own, settings_of, with_settings

ORT_DRIVER = "onnxruntime/ort_run.py"
ORT_TRACKER = "https://github.com/microsoft/onnxruntime/issues"
_GPU_WORDS = ("CUDA", "Tensorrt", "TensorRT", "ROCM", "GPU")
_UNTRIED = "The model fails on made-up input values, also without optimisation. It was not tried on real ones."
_OUTVOTED = "ONNX's own evaluator agrees with the other runtime, so ONNX Runtime seems to be the side at fault."
# A failure in one of these stages of compare.py is not one of the toolchain under test.
_NOT_UNDER_TEST = {
    "inputs": "The model's inputs cannot be made up ({}); give them with --inputs, or give a script after `--`.",
    "rewritten": "The command does not write the file that --set writes names ({}).",
    "reference": "The model runs, but not in the reference ({}). Choose another with --against, "
    "or install what it lacks with --with.",
    "comparison": "reducer's own comparison failed ({}), which is no bug of the toolchain; give a script after `--`.",
}


def _last_stage(run: Run) -> str:
    return stage.name if (stage := Stage.last_in(run.records)) else ""


def driver_files(driver: str) -> dict[str, bytes]:
    return {**drivers.files(driver, RUN), MODEL_IO: drivers.source("onnx/model_io.py")}


def _needs_gpu(settings: Mapping[str, str]) -> bool:
    return any(word in value for value in settings.values() for word in _GPU_WORDS)


def _differences(run: Run) -> list[Signature]:
    """Wrong values, a wrong shape, an empty output and a NaN are four different failures."""
    told = Difference.all_in(run.records)
    return [replace(difference(each.sides, each.detail, each.excess), detail=each.how) for each in told]


def _preferring(target: Signature, run: Run, found: Signature) -> Signature:
    return next((each for each in _differences(run) if matches(target, each)), found)


class RuntimeOracle(OnnxOracle):
    flags: ClassVar[tuple[str, ...]] = ("against_python", "tolerance", "slower")
    driver: ClassVar[str]  # It becomes run_model.py.
    references: ClassVar[tuple[str, ...]]  # `--against` takes these patterns. The first is the default.
    warm: ClassVar[Warm]

    def in_a_script(self, case: Case[Any]) -> usage.Usage | None:
        return None

    def command(self, program: Program) -> Command:
        if program.name != MODEL:
            raise ReducerError("This back end takes an .onnx model.")
        request, options = self.request, self.request.options
        settings = dict(options.settings)
        if options.against and INPUT not in options.against:
            if not own.among(options.against, self.references):
                raise ReducerError(f"--against takes {', '.join(self.references)} or a command with {{}} in it.")
            settings["against"] = options.against
        if request.words and "writes" not in settings:
            if settings:
                flag = f"--set {next(iter(options.settings))}" if options.settings else f"--against {options.against}"
                raise ReducerError(f"{flag} does not reach a command of your own; leave one out.")
            for flag in () if options.against or request.against_python else ("tolerance", "slower"):
                if getattr(options, flag) is not None:
                    raise ReducerError(f"--{flag} does not reach a command of your own; leave one out.")
            return super().command(program)
        if request.against_python and not request.words:
            if "against" in settings:
                raise ReducerError("--against and another toolchain each name the reference; give one of them.")
            settings["against"] = "release"
        if options.tolerance is not None:
            settings["tolerance"] = repr(options.tolerance)
        if options.slower and INPUT not in (options.against or ""):
            settings["slower"] = repr(options.slower)
        own.check(settings, program)
        if "writes" in settings and not request.words:
            raise ReducerError("--set writes needs the command that writes that file, after `--`.")
        written = os.path.abspath(settings.get("writes", ""))  # The file may be left from the user's own run.
        rewrite = [
            word.replace(written, Path(written).name) if word.endswith(written) else word for word in request.words
        ]
        scripts = {**driver_files(self.driver), **drivers.files("onnx/compare.py")}
        if settings.get("against", self.references[0]) == "onnxruntime":
            scripts["run_ort.py"] = drivers.source(ORT_DRIVER)
        return Command((PYTHON, COMPARE, INPUT, *own.as_words(settings), *rewrite), self.environment(), scripts)

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        return replace(super().plain_job(case, python), gpu=_needs_gpu(settings_of(case.command)))

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        if not is_own(case.command):
            return super().job(case, python)
        warm = self.warm
        if settings_of(case.command).get("against") == "reference":  # It imports its ops only once it has a model.
            warm = replace(warm, setup=warm.setup + Warm.importing(["onnx.reference.ops"]).setup)
        return replace(self.plain_job(case, python), warm=warm)

    def job_with(self, settings: Mapping[str, str], case: Case[Any]) -> Job:
        changed = with_settings(case, settings)
        return self.plain_job(changed) if case.command.wrapper else self.job(changed)

    def ort_job(self, command: Command, *words: str, files: Mapping[str, Any], **changes: str) -> Job:
        """A run of one of our scripts beside the driver for ONNX Runtime, with the command's settings."""
        settings = {**settings_of(command), **changes}
        argv = (self.request.python, *words, *own.as_words(settings))
        return Job(argv, {**files, **driver_files(ORT_DRIVER)}, command.env, self.warm, gpu=_needs_gpu(settings))

    def trace_job(self, command: Command) -> Job:
        """ONNX Runtime makes the run where the toolchain has it, and ONNX's far slower evaluator where not."""
        has_ort = self._has("onnxruntime", command)
        return self.ort_job(command, "trace.py", "ort", files={}) if has_ort else super().trace_job(command)

    def _has(self, module: str, command: Command) -> bool:
        files = {"probe.py": f"import importlib.util\nassert importlib.util.find_spec({module!r})".encode()}
        probe = Job((self.request.python, "probe.py"), files, command.env, self.warm, counted=False, cached=True)
        return self.run(probe).ok

    def runs_unoptimised(self, case: Case[Any]) -> bool:
        job = self.ort_job(case.command, RUN, MODEL, files=case.program.files, level="none")
        return self.run(replace(job, cached=True)).ok

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        if found and found.is_comparison:
            return next(iter(_differences(run)), found)
        if found and (stage := _last_stage(run)) in _NOT_UNDER_TEST:
            return replace(found, kind="diagnostic", cause=f"{stage} {found.cause}", frames=())
        return found

    def diagnose(self, first: Observation, rerun: Rerun) -> Observation:
        """A crash must not be the fault of made-up values, and it needs no reference."""
        command = first.case.command
        if command.wrapper or not is_own(command) or not first.signature or first.signature.kind == "custom":
            return first
        seen = self._on_suitable_values(first, rerun) if _last_stage(first.run) == "run" else first
        assert seen.signature
        settings = settings_of(seen.case.command)
        if _last_stage(seen.run) not in ("load", "run") or "writes" in settings:
            return seen
        kept = own.as_words(
            {key: value for key, value in settings.items() if not own.among(key, ("against", "slower", *COMPARING))}
        )
        alone = rerun.under(replace(command, words=(PYTHON, RUN, INPUT, *kept), drivers=driver_files(self.driver)))
        return replace(alone, notes=seen.notes) if matches(seen.signature, alone.signature) else seen

    def _on_suitable_values(self, first: Observation, rerun: Rerun) -> Observation:
        """Blame made-up values first, where the model fails on them with no optimiser at work."""
        assert first.signature
        case, summary = first.case, first.signature.summary
        if not made_up.values(self, case) or self.runs_unoptimised(case):
            return first
        for changes in made_up.other_settings(self, first):
            if self.runs_unoptimised(other := with_settings(case, changes)):
                flags = " ".join(f"--set {word!r}" for word in own.as_words(changes))
                why = (
                    f"The first values that were made up fail even without optimisation ({summary}), "
                    f"and those of {flags} do not."
                )
                if not (seen := rerun.under(other.command)).signature:
                    raise DoesNotFail(f"The input does not fail. {why} Give your own values with --inputs.")
                return replace(seen, notes=(why,))
        if not made_up.may_steer(self, case):
            return first
        if first.signature.kind == "exception" and (reason := made_up.why_unsuitable(self, first)):
            raise DoesNotFail(
                f"The values that were made up do not suit this model ({summary}), and {reason}; give real "
                "ones with --inputs, or set a dimension with --set dim.NAME=N."
            )
        return replace(first, notes=(_UNTRIED,))

    def plan(self, first: Observation) -> Plan[OnnxFacts]:
        plan, command, stage = super().plan(first), first.case.command, _last_stage(first.run)
        if plan.target.is_comparison:  # Its reference has run already, and may differ in several outputs.
            return replace(plan, read=partial(_preferring, plan.target))
        if is_own(command) and plan.target.kind != "custom":
            if stage in _NOT_UNDER_TEST:
                raise ReducerError(_NOT_UNDER_TEST[stage].format(plan.target.summary))
            if plan.target.kind == "exception" and Path(plan.target.origin).name in command.drivers:
                raise ReducerError(
                    f"reducer's driver cannot run the model with this toolchain ({plan.target.summary}); "
                    "name a newer release, or give a script of your own after `--`."
                )
        return plan

    def with_reference_run(self, plan: Plan[OnnxFacts]) -> Plan[OnnxFacts]:
        """A crash has yet to show that the model can run at all, and give results of the shapes that it declares."""

        def job(case: Case[Any]) -> Job:
            files = {**case.program.files, **drivers.files("onnxruntime/ort_shapes.py", "shapes.py")}
            return self.ort_job(case.command, "shapes.py", MODEL, files=files, level="none")

        # Each of the two lacks some ops, and runs some invalid models.
        control = Alternative("under ONNX Runtime without its optimisers", job, is_specific=False)
        controls = {each.name: each for each in (*plan.alternatives, control, UNDER_THE_EVALUATOR)}
        return plan if plan.target.is_comparison else replace(plan, alternatives=tuple(controls.values()))

    def findings(self, case: Case[Any], plan: Plan[OnnxFacts]) -> Findings:
        found, settings = super().findings(case, plan), settings_of(case.command)
        if _UNTRIED in plan.first.notes:
            found = replace(found, facts=(*found.facts, _UNTRIED))
        if not is_own(case.command) or case.command.wrapper:
            return found
        if plan.target.kind == "mismatch":
            job = self.job(case)
            argv = tuple("measure.py" if word == COMPARE else word for word in job.argv)
            files = {**job.files, **drivers.files("onnx/onnx_measure.py", "measure.py")}
            measured = Measured.last_in(self.run(replace(job, argv=argv, files=files, counted=False)).records)
            found = replace(found, values=measured.text if measured else "")
        # Either of two runtimes may be the wrong one, so a third has the deciding vote.
        if plan.target.kind == "mismatch" and settings.get("against", self.references[0]) == "onnxruntime":
            vote = self.run(self.job_with({"against": "reference"}, case))
            if vote.ok and "Cannot tell" not in vote.output:
                found = replace(found, facts=(*found.facts, _OUTVOTED), tracker=ORT_TRACKER)
        return replace(found, standalone=self._short_scripts(case, plan.target, settings))

    def _short_scripts(self, case: Case[Any], target: Signature, settings: Mapping[str, str]) -> Iterator[Standalone]:
        if not (main := self.in_a_script(case)) or "writes" in settings:
            return
        against = settings.get("against", self.references[0])
        other = {"providers": against} if against.endswith("ExecutionProvider") else {"level": "none"}
        reference = (
            usage.EVALUATOR if against == "reference" else usage.onnx_runtime({**settings, **other}, "reference")
        )
        scripts = partial(standalone.scripts, case, partial(self.feeds, case), self._has("onnx", case.command))
        if not target.is_comparison:  # If loading the model is enough, the script needs no inputs.
            yield from (Standalone(each) for steps in (main, main.then(main.outputs)) for each in scripts(steps))
        elif target.kind == "slow":
            steps = standalone.timing(main, None if against == "release" else reference, settings["slower"])
            yield from (Standalone(each, standalone.IS_SLOWER) for each in scripts(steps))
        elif against == "release":
            for each in scripts(main.then(f"print(*{main.outputs})")):
                yield from as_a_diff(self, each)
        else:
            steps = standalone.comparison(main, reference, case, settings)
            yield from (Standalone(each, standalone.DIFFERS) for each in scripts(steps))
