"""ONNX Runtime: a model that it cannot load or run, or whose result differs from a reference."""

import math
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Culprit,
    Findings,
    Job,
    Program,
    ReducerError,
    Request,
    Run,
    Signature,
    Variant,
    Warm,
)

from ..common import drivers
from ..common.command import command_imports
from ..onnx.oracle import MODEL, OnnxOracle, setting_words
from . import BACKEND, optimisers

RUN, COMPARE = "run_model.py", "compare.py"
LEVELS = ("none", "basic", "extended", "all")
NEWER_LEVEL = "layout"  # the last before "all"; older releases lack it
# What the Python bindings of a release cannot do. That is no bug in running the model.
_UNBOUND = re.compile(r"No corresponding Numpy type|ortvalue_from_numpy_with_onnx_type|ORT_ENABLE_LAYOUT")
_COMPARING = ("against", "rtol", "atol")
_WRONG = re.compile(r"^Wrong result against (\w+) in .*, (values|shape|emptiness|finiteness): (.*)$", re.MULTILINE)
_EXCESS = re.compile(r"(\S+) times the tolerance")
_MISSING_PROVIDER = re.compile(r"Specified provider '(\w+)' is not in available|Unknown Provider Type: (\w+)")
CLEAR_EXCESS = 10.0  # an error this many times the tolerance is no rounding, however much larger the input's was
# Loads in every release: IR version 7, opset 13, y = Identity(x) on float[1].
_TRIVIAL = bytes.fromhex(
    "08073a370a100a017812017922084964656e746974791201675a0f0a0178120a0a08080112040a020801"
    "620f0a0179120a0a08080112040a0208014202100d"
)
# The first session registers every op, which takes longer than a small run. With one thread it starts no pool.
WARM = Warm(
    f"""import contextlib, os, zipfile
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
with contextlib.suppress(Exception):
    import numpy.random, onnxruntime
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession({_TRIVIAL!r}, options, providers=["CPUExecutionProvider"])
""",
    faithful=True,
)
# The evaluator imports its ops only once it is given a model.
WARM_WITH_REFERENCE = Warm(WARM.setup + Warm.importing(["onnx.reference.ops"]).setup, faithful=True)


def _is_own(command: Command) -> bool:
    return RUN in command.drivers and command.words[1] in (RUN, COMPARE)


def _settings(command: Command) -> dict[str, str]:
    return dict(word.split("=", 1) for word in command.words[3:])


def _with(case: Case[Any], **changes: str) -> Case[Any]:
    return case.with_command(words=(*case.command.words[:3], *setting_words(_settings(case.command) | changes)))


def _checked(settings: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The settings as the drivers take them, and the variables that they need."""
    for key, value in settings.items():
        if key == "level" and value not in (*LEVELS, NEWER_LEVEL):
            raise ReducerError(f"--set level takes one of {', '.join(LEVELS)} or {NEWER_LEVEL}, not {value!r}.")
        number = r"\d+" if key == "threads" else r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
        if key.startswith(("threads", "rtol", "atol")) and not re.fullmatch(number, value):
            raise ReducerError(f"--set {key} takes a number that is not negative, not {value!r}.")
    against = settings.get("against", "unoptimised")
    if against in ("unoptimised", "reference") or against.endswith("ExecutionProvider"):
        return dict(settings), {}
    if python := shutil.which(os.path.expanduser(against)):
        return {**settings, "against": "release"}, {"REFERENCE_PYTHON": os.path.abspath(python)}
    raise ReducerError(
        f"--set against takes unoptimised, reference, a provider or another release's Python, not {against!r}."
    )


class OnnxRuntimeOracle(OnnxOracle):
    backend = BACKEND
    settings = (
        *("providers", "level", "disable", "threads", "session.*", "optimization.*", "mlas.*", "ep.*"),
        *("against", "rtol", "atol", "rtol.*", "atol.*"),
    )

    _target: Signature | None = None
    _least_excess = 1.0
    _runs_unoptimised = False

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        if program.name != MODEL:
            return 0
        return 9 if not request.words or command_imports(request, "onnxruntime") else 0

    def command(self, program: Program) -> Command:
        if program.name != MODEL:
            raise ReducerError("The oracle onnxruntime takes an .onnx model.")
        if self.request.words:
            return super().command(program)
        settings, variables = _checked(self.request.options.settings)
        scripts = {RUN: drivers.source("onnxruntime/ort_run.py"), COMPARE: drivers.source("onnxruntime/ort_compare.py")}
        return Command((PYTHON, COMPARE, INPUT, *setting_words(settings)), self.environment() | variables, scripts)

    def narrowed(self, case: Case[Any]) -> Command | None:
        """A crash needs no reference."""
        command = case.command
        if not _is_own(command) or command.words[1] == RUN or (self._target and self._target.kind == "mismatch"):
            return None
        words = (word for word in command.words[3:] if not word.startswith(_COMPARING))
        variables = {name: value for name, value in command.env.items() if name != "REFERENCE_PYTHON"}
        return Command((PYTHON, RUN, INPUT, *words), variables, {RUN: command.drivers[RUN]})

    def _tool(self, command: Command, script: str, *words: str, files: Mapping[str, Any], python: str = "") -> Job:
        """A run of one of our scripts, with the command's settings."""
        settings = _settings(command) if _is_own(command) else {}
        on_gpu = any(name in " ".join(settings.values()) for name in ("CUDA", "Tensorrt", "TensorRT", "ROCM"))
        argv = (python or self.request.python, "tool.py", *words, *setting_words(settings))
        files = {RUN: drivers.source("onnxruntime/ort_run.py"), **files, "tool.py": drivers.source(script)}
        return Job(argv, files, command.env, WARM, gpu=on_gpu)

    def _unoptimised_job(self, case: Case[Any]) -> Job:
        return self._tool(case.command, "onnxruntime/ort_guard.py", MODEL, files=case.program.files)

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        if not _is_own(case.command):
            return super().job(case, python)
        driver = case.command.words[1]
        guarded = self._tool(
            case.command, "onnxruntime/ort_guard.py", driver, MODEL, files=case.files, python=python or ""
        )
        if self._runs_unoptimised and driver == RUN:
            return guarded
        warm = WARM_WITH_REFERENCE if _settings(case.command).get("against") == "reference" else WARM
        return replace(self.plain_job(case, python), warm=warm, gpu=guarded.gpu)

    def trace_job(self, command: Command) -> Job:
        return self._tool(command, "onnx/onnx_trace.py", "ort", files={})

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        if _is_own(case.command) and _UNBOUND.search(signature.excerpt):
            raise ReducerError(
                f"This ONNX Runtime's Python interface cannot run the model so ({signature.summary}); "
                "name a newer release, or give a script of your own after `--`."
            )
        self._target = signature
        if excess := _EXCESS.search(signature.excerpt):
            self._least_excess = min(math.sqrt(float(excess[1])), CLEAR_EXCESS)
        if signature.kind != "mismatch":
            self._runs_unoptimised = self.run(self._unoptimised_job(case)).ok

    def guards(self, case: Case[Any]) -> Sequence[Job]:
        """Our own driver has the unoptimised run built into its job."""
        apart = self._runs_unoptimised and not _is_own(case.command)
        return (*super().guards(case), *([self._unoptimised_job(case)] if apart else []))

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        if self.request.options.settings and (missing := _MISSING_PROVIDER.search(run.output)):
            # It only warns, and goes on with the CPU.
            raise ReducerError(
                f"This ONNX Runtime has no {missing[1] or missing[2]}; name one that does with --python."
            )
        if "<unoptimised>" in run.output and "</unoptimised>" not in run.output and found:
            return replace(found, detail=f"unoptimised {found.detail}", frames=())
        wrong = []
        for line in _WRONG.finditer(run.output):
            against, kind, how = line.groups()
            excess = _EXCESS.search(how)
            if not excess or float(excess[1]) >= self._least_excess:
                reference = {"reference": "ONNX's reference evaluator", "release": "another release"}.get(against)
                summary = f"wrong result: differs in {kind} from {reference or f'the {against} run'}"
                wrong.append(Signature("mismatch", summary, f"onnxruntime {against} {kind}", excerpt=line[0]))
        if not wrong:
            return None if _WRONG.search(run.output) else found
        return next((each for each in wrong if self._target and each.same_bug(self._target)), wrong[0])

    def culprit(self, case: Case[Any]) -> Culprit | None:
        if not _is_own(case.command):
            return None
        already = _settings(case.command).get("disable", "")

        def fails_without(names: Sequence[str]) -> bool:
            return not self.run(self.job(_with(case, disable=",".join([already, *names])))).ok

        files = {**case.program.files, "trivial.onnx": _TRIVIAL}
        log = self.run(self._tool(case.command, "onnxruntime/ort_optimisers.py", MODEL, files=files)).output
        return optimisers.find_culprit(optimisers.suspects(log), fails_without)

    def findings(self, case: Case[Any], signature: Signature) -> Findings:
        found = super().findings(case, signature)
        by_optimising = self._runs_unoptimised or signature.cause.startswith("onnxruntime unoptimised ")
        culprit = self.culprit(case) if by_optimising else None
        return replace(found, notes=(culprit.sentence,)) if culprit else found

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        if not _is_own(case.command):
            return
        settings = _settings(case.command)
        if culprit := self.culprit(case):
            off = ",".join(filter(None, [settings.get("disable"), culprit.name]))
            yield Variant(f"optimiser {culprit.name} off", _with(case, disable=off))
        level = settings.get("level", "all")
        for lower in LEVELS[: LEVELS.index("all" if level == NEWER_LEVEL else level)]:
            yield Variant(f"optimisation level {level} -> {lower}", _with(case, level=lower))
        if settings.get("providers", "CPUExecutionProvider") != "CPUExecutionProvider":
            yield Variant("provider -> CPUExecutionProvider", _with(case, providers="CPUExecutionProvider"))
