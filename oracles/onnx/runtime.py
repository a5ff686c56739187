"""A back end that runs ONNX models through a driver of ours: it crashes, or its results differ from a reference."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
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
    Plan,
    Program,
    ReducerError,
    Request,
    Run,
    Runner,
    Signature,
    Warm,
    matches,
)
from reducer.contracts.options import AGAINST_PYTHON
from reducer.contracts.signature import difference

from ..common import drivers
from ..common.legacy import Restart
from . import settings as own
from .oracle import OWN_ONNX, OnnxOracle, saved_values
from .settings import COMPARE, COMPARING, MODEL, MODEL_IO, RUN, is_own, settings_of, with_settings

ORT_DRIVER = "onnxruntime/ort_run.py"
# Where made-up values fail even without optimisation, these are tried in turn. A decoder needs its lengths to add up,
# and an image model needs room for its strides.
OTHER_VALUES = ({"values": "zeros"}, {"values": "positive"})
OTHER_SIZES = (
    *({"dim.*": "1"}, {"dim.*past*": "0"}, {"dim.*past*": "0", "dim.*": "1"}),
    {"dim.*": "64", "dim.*batch*": "1", "dim.N": "1", "dim.*channel*": "3"},
)
EVALUATOR_SECONDS = 30
_GPU_WORDS = ("CUDA", "Tensorrt", "TensorRT", "ROCM", "GPU")
# A failure in one of these stages of compare.py is not one of the toolchain under test.
_NOT_UNDER_TEST = {
    "inputs": "The model's inputs cannot be made up ({}); give them with --inputs, or give a script after `--`.",
    "rewritten": "The command does not write the file that --set writes names ({}).",
    "reference": "The model runs, but not in the reference ({}). Choose another with --set against=..., "
    "or install what it lacks with --with.",
    "comparison": "reducer's own comparison failed ({}), which is no bug of the toolchain; give a script after `--`.",
}


def last_stage(run: Run) -> str:
    return next((str(told["name"]) for told in reversed(run.told("stage"))), "")


class RuntimeOracle(OnnxOracle):
    flags: ClassVar[tuple[str, ...]] = ("against_python", "tolerance")
    driver: ClassVar[str]  # It becomes run_model.py.
    references: ClassVar[tuple[str, ...]]  # `--set against` takes these patterns. The first is the default.
    warm: ClassVar[Warm]

    def __init__(self, request: Request, run: Runner) -> None:
        against = request.options.settings.get("against", "")
        python = None if own.among(against, self.references) else shutil.which(os.path.expanduser(against))
        if python and not request.against_python:
            request = replace(request, against_python=os.path.abspath(python))
        super().__init__(request, run)
        self._target: Signature | None = None
        self._reseeded = ""  # This says why the values that were made up first were given up.
        self._suspect_values = False
        self._plain_runs: dict[str, Run] = {}

    def command(self, program: Program) -> Command:
        if program.name != MODEL:
            raise ReducerError("This back end takes an .onnx model.")
        request, settings = self.request, dict(self.request.options.settings)
        if request.words and "writes" not in settings:
            if settings:
                raise ReducerError(f"--set {next(iter(settings))} does not reach a command of your own; leave one out.")
            if request.options.tolerance is not None and not (request.options.against or request.against_python):
                raise ReducerError("--tolerance does not reach a command of your own; leave one out.")
            return super().command(program)
        if request.against_python and not request.words:
            settings["against"] = "release"
        elif not own.among(settings.get("against", self.references[0]), self.references):
            takes = f"{', '.join(self.references)} or another release's Python"
            raise ReducerError(f"--set against takes {takes}, not {settings['against']!r}.")
        if request.options.tolerance is not None:
            settings["tolerance"] = repr(request.options.tolerance)
        own.check(settings, program)
        if "writes" in settings and not request.words:
            raise ReducerError("--set writes needs the command that writes that file, after `--`.")
        written = os.path.abspath(settings.get("writes", ""))  # The file may be left from the user's own run.
        rewrite = [
            word.replace(written, Path(written).name) if word.endswith(written) else word for word in request.words
        ]
        scripts = {**self.scripts(self.driver), COMPARE: drivers.source("onnx/compare.py")}
        scripts["noise_model.py"] = drivers.source("onnx/noise_model.py")
        scripts["comparer.py"] = drivers.source("common/comparer.py")
        if settings.get("against", self.references[0]) == "onnxruntime":
            scripts["run_ort.py"] = drivers.source(ORT_DRIVER)
        return Command((PYTHON, COMPARE, INPUT, *own.as_words(settings), *rewrite), self.environment(), scripts)

    @staticmethod
    def scripts(driver: str) -> dict[str, bytes]:
        return {RUN: drivers.source(driver), MODEL_IO: drivers.source("onnx/model_io.py")}

    def narrowed(self, case: Case[Any]) -> Command | None:
        """A crash needs no reference."""
        command, settings = case.command, settings_of(case.command)
        is_difference = self._target and self._target.kind in ("mismatch", "custom")
        if not is_own(command) or RUN in command.words or is_difference or "writes" in settings:
            return None
        kept = {key: value for key, value in settings.items() if not own.among(key, COMPARING)}
        scripts = {name: text for name, text in command.drivers.items() if name in (RUN, MODEL_IO)}
        return replace(command, words=(PYTHON, RUN, INPUT, *own.as_words(kept)), drivers=scripts)

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        job, against = super().plain_job(case, python), self.request.against_python
        on_gpu = any(word in value for value in settings_of(case.command).values() for word in _GPU_WORDS)
        return replace(job, env={**job.env, **({AGAINST_PYTHON: against} if against else {})}, gpu=job.gpu or on_gpu)

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        if not is_own(case.command):
            return super().job(case, python)
        warm = self.warm
        if settings_of(case.command).get("against") == "reference":  # It imports its ops only once it has a model.
            warm = replace(warm, setup=warm.setup + Warm.importing(["onnx.reference.ops"]).setup)
        return replace(self.plain_job(case, python), warm=warm)

    def ort_job(self, command: Command, *words: str, files: Mapping[str, Any], **changes: str) -> Job:
        """A run of one of our scripts beside the driver for ONNX Runtime, with the command's settings."""
        settings = {**settings_of(command), **changes}
        on_gpu = any(word in settings.get("providers", "") for word in _GPU_WORDS)
        argv = (self.request.python, *words, *own.as_words(settings))
        return Job(argv, {**files, **self.scripts(ORT_DRIVER)}, command.env, self.warm, gpu=on_gpu)

    def unoptimised_job(self, case: Case[Any]) -> Job:
        return self.ort_job(case.command, RUN, MODEL, files=case.program.files, level="none")

    def runs_unoptimised(self, case: Case[Any]) -> bool:
        if case.digest not in self._plain_runs:
            self._plain_runs[case.digest] = self.run(self.unoptimised_job(case))
        return self._plain_runs[case.digest].ok

    def trace_job(self, command: Command) -> Job:
        return self.ort_job(command, "trace.py", "ort", files={})

    def reconsider(self, case: Case[Any], signature: Signature | None, run: Run) -> Restart | None:
        """Blame made-up values first, where the model fails on them with no optimiser at work."""
        if self._reseeded and not signature:
            raise DoesNotFail(f"The input does not fail. {self._reseeded} Give your own values with --inputs.")
        if self._reseeded or not signature or signature.kind == "custom" or last_stage(run) != "run":
            return None
        feeds, given = self.feeds(case), saved_values(case.files.get("repro.npz"))
        if feeds.keys() <= given.keys() or self.runs_unoptimised(case):
            return None
        for changes, other in self._reseedings(case, signature):
            if self.runs_unoptimised(other):
                flags = " ".join(f"--set {word!r}" for word in own.as_words(changes))
                self._reseeded = (
                    f"The first values that were made up fail even without optimisation ({signature.summary}), "
                    f"and those of {flags} do not."
                )
                return Restart(self._reseeded, command=other.command)
        # Large floating-point inputs of a fixed shape steer nothing, so they are hardly ever at fault.
        resized = self.feeds(Case(case.program, with_settings(case.command, {"dim.*": "1"})))
        made_up = [(feeds[name], resized[name]) for name in feeds.keys() - given.keys()]
        self._suspect_values = not all(_is_data(value) and value.shape == other.shape for value, other in made_up)
        is_doubtful = self._suspect_values and signature.kind == "exception"
        if why := is_doubtful and self._unsuitable(case, signature, feeds.keys() - given.keys()):
            raise DoesNotFail(
                f"The values that were made up do not suit this model ({signature.summary}), and {why}; give real "
                "ones with --inputs, or set a dimension with --set dim.NAME=N."
            )
        return None

    def _reseedings(self, case: Case[Any], signature: Signature) -> Iterator[tuple[Mapping[str, str], Case[Any]]]:
        """The same case on other made-up values. No size excuses a signal, and what the user set stays."""
        chosen = self.request.options.settings
        seen = {_fingerprint(self.feeds(case))}
        for changes in (*OTHER_VALUES, *(OTHER_SIZES if signature.kind == "exception" else ())):
            other = Case(case.program, with_settings(case.command, changes))
            if changes.keys().isdisjoint(chosen) and (fingerprint := _fingerprint(self.feeds(other))) not in seen:
                seen.add(fingerprint)
                yield changes, other

    def _unsuitable(self, case: Case[Any], signature: Signature, made_up: Collection[str]) -> str | None:
        """A second reason to blame the made-up values, beside the failure of the unoptimised run."""
        files = {**case.files, "evaluate.py": drivers.source("onnx/onnx_evaluate.py")}
        argv = (sys.executable, "evaluate.py", MODEL, *own.as_words(settings_of(case.command)))
        run = self.run(Job(argv, files, warm=OWN_ONNX, timeout=EVALUATOR_SECONDS, counted=False))
        if run.told("refusal"):
            return "ONNX's own evaluator fails on them too"
        named = set(re.findall(r"\w+", signature.excerpt))
        steering = (each for each in run.told("parameter") if each["name"] in made_up and each["op"] in named)
        return next((f"the input {each['name']!r} is a parameter of that {each['op']}" for each in steering), None)

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        self._target, stage = signature, last_stage(run)
        if not is_own(case.command) or signature.kind in ("mismatch", "custom"):
            return
        if stage in _NOT_UNDER_TEST:
            raise ReducerError(_NOT_UNDER_TEST[stage].format(signature.summary))
        never_began = not stage and "noise_model.py" in case.command.drivers
        if signature.kind == "exception" and (never_began or Path(signature.origin).name in case.command.drivers):
            raise ReducerError(
                f"reducer's driver cannot run the model with this toolchain ({signature.summary}); "
                "name a newer release, or give a script of your own after `--`."
            )

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        """Wrong values, a wrong shape, an empty output and a NaN are four different failures."""
        if found and found.kind == "mismatch" and (told := run.told("difference")):
            each = [replace(difference(t["sides"], t["detail"], t["excess"]), detail=t["how"]) for t in told]
            return next((one for one in each if self._target and matches(self._target, one)), each[0])
        if found and (stage := last_stage(run)) in _NOT_UNDER_TEST:
            return replace(found, kind="diagnostic", cause=f"{stage} {found.cause}", frames=())
        return found

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        yield from super().controls(case, signature)
        yield from self.runtime_controls(case, signature)

    def runtime_controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        """A comparison has run its reference already. A crash has yet to show that the model can run at all."""
        known = self._plain_runs.get(case.digest)
        if signature.kind != "mismatch" and (known is None or known.ok):
            name = "under ONNX Runtime without its optimisers"
            yield Alternative(name, self.unoptimised_job, known_to_pass=known is not None, is_specific=False)

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        found = super().findings(case, plan)
        if not self._suspect_values:
            return found
        said = "The model fails on made-up input values, also without optimisation. It was not tried on real ones."
        return replace(found, notes=(*found.notes, said), facts=(*found.facts, said))


def _is_data(value: Any) -> bool:
    return hasattr(value, "dtype") and value.dtype.kind == "f" and value.size > 8


def _fingerprint(feeds: Mapping[str, Any]) -> str:
    return repr([(getattr(value, "shape", None), value) for value in feeds.values()])
