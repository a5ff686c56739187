"""ONNX Runtime: a model that it cannot load or run, or whose result differs from a reference."""

import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts import (
    Alternative,
    Case,
    Culprit,
    Findings,
    Job,
    Plan,
    Program,
    ReducerError,
    Request,
    Run,
    Runner,
    Signature,
    Variant,
    Warm,
)

from ..common import drivers
from ..common.command import command_imports, starts_python
from ..onnx.runtime import ORT_DRIVER, RuntimeOracle
from ..onnx.settings import COMPARING, MODEL, SEEDING, is_own, settings_of, with_settings
from . import BACKEND, legacy, optimisers

LEVELS = ("none", "basic", "extended", "all")
NEWER_LEVEL = "layout"  # Newer releases have this level just before "all".
_MISSING_PROVIDER = re.compile(r"Specified provider '(\w+)' is not in available|Unknown Provider Type: (\w+)")
# This model loads in every release. It is y = Identity(x) on float[1], with IR version 7 and opset 13.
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


def _with(case: Case[Any], **changes: str) -> Case[Any]:
    return Case(case.program, with_settings(case.command, changes))


def _without(case: Case[Any], names: Sequence[str]) -> Case[Any]:
    return _with(case, disable=",".join(filter(None, [settings_of(case.command).get("disable"), *names])))


class OnnxRuntimeOracle(RuntimeOracle):
    backend = BACKEND
    driver, warm = ORT_DRIVER, WARM
    references = ("unoptimised", "reference", "*ExecutionProvider")
    settings = (
        *("providers", "level", "disable", "threads", "session.*", "optimization.*", "mlas.*", "ep.*", "writes"),
        *COMPARING,
        *SEEDING,
    )

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        if "writes" in request.options.settings:  # The report is for the makers of the tool that rewrites the model.
            self.backend = replace(BACKEND, tracker=None)  # type: ignore[misc]
        self._by_optimising = False
        self._cure: optimisers.Cure | None = None
        self._sought = False
        self._seeking = threading.Lock()

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        own = not request.words or "writes" in request.options.settings
        return 9 if program.name == MODEL and (own or command_imports(request, "onnxruntime")) else 0

    def first_job(self, case: Case[Any]) -> Job:
        """The values that a script feeds are the ones that a cut must keep."""
        job = super().first_job(case)
        if is_own(case.command) or not starts_python(case.command):
            return job
        files = {**job.files, "watch.py": drivers.source("onnxruntime/ort_watch.py")}
        return replace(job, argv=(job.argv[0], "watch.py", *job.argv[1:]), files=files, collect=("fed.npz",))

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        if self.request.options.settings and (missing := _MISSING_PROVIDER.search(run.output)):
            # ONNX Runtime only warns of it, and goes on with the CPU.
            raise ReducerError(
                f"This ONNX Runtime has no {missing[1] or missing[2]}; name one that does with --python."
            )
        return (found and not run.records and legacy.wrong_result(run.output)) or super().read(run, found)

    def runtime_controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        settings = settings_of(case.command)
        if is_own(case.command) and "writes" not in settings and settings.get("level") != "none":
            if signature.kind != "mismatch":
                self._by_optimising = self.runs_unoptimised(case)
            elif settings.get("against", "unoptimised") == "unoptimised":
                self._by_optimising = True
            else:
                self._by_optimising = self.run(self.job(_with(case, level="none"))).ok
        if self._by_optimising:
            yield Alternative("with the optimiser at fault switched off", self._cured_job, known_to_pass=True)
        else:
            yield from super().runtime_controls(case, signature)

    def _cured_job(self, case: Case[Any]) -> Job:
        cure = self._cure_of_input(case)
        return self.job(_without(case, cure.names) if cure else _with(case, level="none"))

    def _cure_of_input(self, small: Case[Any]) -> optimisers.Cure | None:
        """Seeking a cure takes several runs. They are cheap on a small case, whose cure tends to suit the input."""
        with self._seeking:
            if self._input and not self._sought:
                cure = self._find_cure(small)
                if small.digest != self._input.digest and not (cure and self._passes_without(self._input, cure.names)):
                    cure = self._find_cure(self._input)
                self._cure, self._sought = cure, True
        return self._cure

    def _passes_without(self, case: Case[Any], names: Sequence[str]) -> bool:
        return self.run(self.job(_without(case, names))).ok

    def _find_cure(self, case: Case[Any]) -> optimisers.Cure | None:
        files = {**case.program.files, "trivial.onnx": _TRIVIAL}
        files["optimisers.py"] = drivers.source("onnxruntime/ort_optimisers.py")
        log = self.run(self.ort_job(case.command, "optimisers.py", MODEL, files=files)).output
        return optimisers.find_cure(optimisers.suspects(log), lambda names: self._passes_without(case, names))

    def culprit(self, case: Case[Any]) -> Culprit | None:
        own = is_own(case.command) and "writes" not in settings_of(case.command)
        cure = self._find_cure(case) if own else None
        return Culprit(cure.names[-1], None, cure.sentence) if cure else None

    def accepts_the_model(self, signature: Signature) -> bool:
        return self._by_optimising or super().accepts_the_model(signature)

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        found = super().findings(case, plan)
        if not self._by_optimising:
            return found
        cure = self._cure_of_input(case)
        name = cure.names[-1] if cure else None
        said = (
            cure.sentence if cure else "The model passes with graph optimisation off, but no one optimiser is at fault."
        )
        return replace(found, notes=(said, *found.notes), facts=(said, *found.facts), culprit=name)

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        if not is_own(case.command):
            return
        settings = settings_of(case.command)
        if culprit := self.culprit(case):
            yield Variant(f"optimiser {culprit.name} off", _without(case, [culprit.name]))
        level = settings.get("level", "none" if "writes" in settings else "all")
        for lower in LEVELS[: LEVELS.index("all" if level == NEWER_LEVEL else level)]:
            yield Variant(f"optimisation level {level} -> {lower}", _with(case, level=lower))
        if settings.get("providers", "CPUExecutionProvider") != "CPUExecutionProvider":
            yield Variant("provider -> CPUExecutionProvider", _with(case, providers="CPUExecutionProvider"))
