"""Any consumer of an ONNX model. ONNX's own checker and evaluator run under the reducer's interpreter."""

import io
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from reducer.contracts import (
    Alternative,
    Case,
    Command,
    Files,
    Findings,
    Job,
    Observation,
    Plan,
    Program,
    Request,
    Warm,
)
from reducer.contracts.values import Stage, StageResults, Tensor

from ..common import drivers
from ..common.command import CommandOracle
from ..common.trackers import failing_package, tracker_of
from .drivers.records import Refusal
from .settings import MODEL, as_words, is_own, model_bytes, settings_of

Check = Literal["strict", "lenient"]
CHECKS: tuple[Check, ...] = ("strict", "lenient")
EVALUATOR_SECONDS = 30  # ONNX's evaluator is slow, and its answer is only a second opinion.
# Registering the ops takes longer than checking a small model.
OWN_ONNX = Warm("import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'; import onnx; onnx.defs.has('Add')")


@dataclass(frozen=True)
class OnnxFacts:
    fed: Mapping[str, Any]  # The user's script fed these values in its first run.
    check: Check | None  # This is the strictest check that the input passes.
    needs_optimisers: bool = False  # The input passes once the runtime's optimisers are off.
    # It passes with any one of these sets of optimisers off. They are None until they have been sought.
    cures: tuple[tuple[str, ...], ...] | None = None


def declared_types(program: Program) -> dict[str, str]:
    """The element type of each input that must be fed, as NumPy names it."""
    import onnx

    graph = onnx.ModelProto.FromString(model_bytes(program)).graph
    stored = {tensor.name for tensor in graph.initializer}
    elements = {port.name: port.type.tensor_type.elem_type for port in graph.input if port.name not in stored}
    known = onnx.helper.get_all_tensor_dtypes()
    return {name: onnx.helper.tensor_dtype_to_np_dtype(each).name for name, each in elements.items() if each in known}


def saved_values(files: Files, name: str = "repro.npz") -> dict[str, Any]:
    import numpy as np

    return dict(np.load(io.BytesIO(data))) if isinstance(data := files.get(name), bytes) else {}


def check_job(how: Check, case: Case[Any]) -> Job:
    """Validity does not depend on the weights' values, so large data files are given by their size alone."""
    given = case.program.files
    files = {name: content for name, content in given.items() if isinstance(content, bytes)}
    sizes = [f"{name}={path.stat().st_size}" for name, path in given.items() if isinstance(path, Path)]
    files |= drivers.files("onnx/onnx_check.py", "check.py")
    return Job((sys.executable, "check.py", how, MODEL, *sizes), files, warm=OWN_ONNX, counted=False)


def evaluator_job(case: Case[Any]) -> Job:
    files = {**case.files, **drivers.files("onnx/onnx_evaluate.py", "evaluate.py")}
    argv = (sys.executable, "evaluate.py", MODEL, *as_words(settings_of(case.command)))
    return Job(argv, files, warm=OWN_ONNX, timeout=EVALUATOR_SECONDS, counted=False)


UNDER_THE_EVALUATOR = Alternative("under ONNX's own evaluator", evaluator_job, is_specific=False)


class OnnxOracle(CommandOracle):
    own_warm = OWN_ONNX

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 5 if program.name == MODEL and request.words else 0

    def plan(self, first: Observation) -> Plan[OnnxFacts]:
        plan, given = super().plan(first), saved_values(first.case.files)
        # A script that reads its values from the `.npz` will also read what an edit makes of them.
        fed = {
            name: value
            for name, value in self.watched_values(first).items()
            if name not in given or value.tobytes() != given[name].tobytes()
        }
        check = next((how for how in CHECKS if self.run(check_job(how, first.case)).ok), None)
        controls = plan.alternatives
        if check:
            name, job = "ONNX's checker (for the ops that it knows)", partial(check_job, check)
            controls += (Alternative(name, job, always=True, known_to_pass=True, is_specific=False),)
        if not is_own(first.case.command) and not plan.target.is_comparison:
            controls += (UNDER_THE_EVALUATOR,)
        # A script may use one toolchain as the reference for another, which is then the one that fails.
        package = failing_package(plan.target)
        tracker = tracker_of(package, self) if package and package not in self.backend.packages else plan.tracker
        return replace(plan, facts=OnnxFacts(fed, check), alternatives=controls, tracker=tracker)

    def watched_values(self, first: Observation) -> Mapping[str, Any]:
        """What the user's script was seen to feed the input."""
        return {}

    def sharpened(self, small: Case[Any], plan: Plan[OnnxFacts]) -> Plan[OnnxFacts]:
        return plan

    def feeds_by_itself(self, command: Command) -> bool:
        return is_own(command)

    def feeds(self, case: Case[Any], plan: Plan[OnnxFacts] | None = None) -> Mapping[str, Any]:
        from .drivers import model_io

        data, given = model_bytes(case.program), saved_values(case.files)
        fed = plan.facts.fed if plan else {}
        for name, declared in model_io.fed(data).items() if fed else ():
            dims, value = declared.one("tensor").one("shape")["dim"], fed.get(name)
            if value is not None and all(d["dim_value"] in ([], [n]) for d, n in zip(dims, value.shape, strict=False)):
                given[name] = value
        return model_io.completed(data, given, settings_of(case.command))

    def trace_job(self, command: Command) -> Job:
        return Job((sys.executable, "trace.py", "reference"), warm=OWN_ONNX, counted=False)

    def run_stages(self, command: Command, stages: Sequence[Stage], feeds: bytes, files: Files) -> StageResults:
        job = self.trace_job(command)
        plan = json.dumps([(stage.reads, stage.writes) for stage in stages]).encode()
        files = {**job.files, **files, **{f"{at}.onnx": stage.program for at, stage in enumerate(stages)}}
        files |= {**drivers.files("onnx/onnx_trace.py", "trace.py"), "plan.json": plan, "feeds.npz": feeds}
        run = self.run(replace(job, files=files, collect=("index", "tensors")))
        lines, data = run.files.get("index", b"").split(b"\n")[:-1], memoryview(run.files.get("tensors", b""))
        tensors = {
            name: Tensor(dtype, tuple(shape), data[span[0] : span[0] + span[1]] if span else None)
            for line in lines
            for name, dtype, shape, span in json.loads(line)
        }
        return StageResults(tensors, len(lines))

    def wrong_input_type(self, case: Case[Any], plan: Plan[OnnxFacts]) -> str | None:
        """How a value fed in differs from its declared type."""
        values = saved_values(case.files)
        for name, declared in declared_types(case.program).items():
            if name in values and declared != "object" and values[name].dtype.name != declared:
                return f"The input {name!r} is fed {values[name].dtype.name}, but the model declares {declared}."
        return None

    def findings(self, case: Case[Any], plan: Plan[OnnxFacts]) -> Findings:
        fault = self.wrong_input_type(case, plan)
        if plan.facts.check:
            return Findings(True if plan.facts.check == "strict" else None, fault)
        if not (refusal := Refusal.last_in(self.run(check_job("lenient", case)).records)):
            return Findings(None, fault)
        said = f"ONNX's checker refuses the reproducer, as it does the input: {refusal.reason}"
        # An invalid model excuses a refusal, but no crash, and no failure of an optimiser.
        is_excused = plan.target.kind in ("exception", "diagnostic") and not plan.facts.needs_optimisers
        return Findings(False, said) if is_excused else Findings(False, fault, facts=(said,))
