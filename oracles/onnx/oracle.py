"""Any consumer of an ONNX model. ONNX's own checker and evaluator run under the reducer's interpreter."""

import io
import json
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reducer.contracts import (
    Alternative,
    Case,
    Command,
    Files,
    Findings,
    Job,
    Plan,
    Program,
    Request,
    Run,
    Runner,
    Signature,
    Warm,
)
from reducer.contracts.values import Stage, StageResults, Tensor

from ..common import drivers
from ..common.command import CommandOracle
from .settings import MODEL, is_own, model_bytes, settings_of

# Registering the ops takes longer than checking a small model.
OWN_ONNX = Warm("import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'; import onnx; onnx.defs.has('Add')")


def declared_types(program: Program) -> dict[str, str]:
    """The element type of each input that must be fed, as NumPy names it."""
    import onnx

    graph = onnx.ModelProto.FromString(model_bytes(program)).graph
    stored = {tensor.name for tensor in graph.initializer}
    elements = {port.name: port.type.tensor_type.elem_type for port in graph.input if port.name not in stored}
    known = onnx.helper.get_all_tensor_dtypes()
    return {name: onnx.helper.tensor_dtype_to_np_dtype(each).name for name, each in elements.items() if each in known}


def saved_values(data: object) -> dict[str, Any]:
    """The arrays of an `.npz`."""
    import numpy as np

    return dict(np.load(io.BytesIO(data))) if isinstance(data, bytes) else {}


class OnnxOracle(CommandOracle):
    own_warm = OWN_ONNX

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self._input: Case[Any] | None = None
        self._watched: dict[str, Any] = {}  # The user's script fed these values in its first run.
        self._input_checks: dict[str, Run] = {}
        self._checking = threading.Lock()

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 5 if program.name == MODEL and request.words else 0

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        fed, given = saved_values(run.files.get("fed.npz")), saved_values(case.files.get("repro.npz"))
        # A script that reads its values from the `.npz` will also read what an edit makes of them.
        self._watched = {
            name: v for name, v in fed.items() if name not in given or v.tobytes() != given[name].tobytes()
        }
        self._input = case

    def feeds_by_itself(self, command: Command) -> bool:
        return is_own(command)

    def feeds(self, case: Case[Any]) -> Mapping[str, Any]:
        from .drivers import model_io

        data, given = model_bytes(case.program), saved_values(case.files.get("repro.npz"))
        for name, declared in model_io.fed(data).items() if self._watched else ():
            dims, value = declared.one("tensor").one("shape")["dim"], self._watched.get(name)
            if value is not None and all(d["dim_value"] in ([], [n]) for d, n in zip(dims, value.shape, strict=False)):
                given[name] = value
        return model_io.completed(data, given, settings_of(case.command))

    def check_job(self, program: Program, how: str) -> Job:
        """Validity does not depend on the weights' values, so large data files are given by their size alone."""
        files = {name: content for name, content in program.files.items() if isinstance(content, bytes)}
        sizes = [f"{name}={path.stat().st_size}" for name, path in program.files.items() if isinstance(path, Path)]
        files["check.py"] = drivers.source("onnx/onnx_check.py")
        return Job((sys.executable, "check.py", how, MODEL, *sizes), files, warm=OWN_ONNX, counted=False)

    def _input_passes(self, how: str) -> bool:
        with self._checking:
            if self._input and how not in self._input_checks:
                self._input_checks[how] = self.run(self.check_job(self._input.program, how))
        return how in self._input_checks and self._input_checks[how].ok

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        def job(candidate: Case[Any]) -> Job:
            return self.check_job(candidate.program, "strict" if self._input_passes("strict") else "lenient")

        yield Alternative("ONNX's checker (for the ops that it knows)", job, always=True, is_specific=False)

    def trace_job(self, command: Command) -> Job:
        return Job((sys.executable, "trace.py", "reference"), warm=OWN_ONNX, counted=False)

    def run_stages(self, command: Command, stages: Sequence[Stage], feeds: bytes, files: Files) -> StageResults:
        job = self.trace_job(command)
        plan = json.dumps([(stage.reads, stage.writes) for stage in stages]).encode()
        files = {**job.files, **files, **{f"{at}.onnx": stage.program for at, stage in enumerate(stages)}}
        files |= {"trace.py": drivers.source("onnx/onnx_trace.py"), "plan.json": plan, "feeds.npz": feeds}
        run = self.run(replace(job, files=files, collect=("index", "tensors")))
        lines, data = run.files.get("index", b"").split(b"\n")[:-1], memoryview(run.files.get("tensors", b""))
        tensors = {
            name: Tensor(dtype, tuple(shape), data[span[0] : span[0] + span[1]] if span else None)
            for line in lines
            for name, dtype, shape, span in json.loads(line)
        }
        return StageResults(tensors, len(lines))

    def misfed(self, case: Case[Any], signature: Signature) -> str | None:
        """How a value fed in differs from its declared type."""
        values = saved_values(case.files.get("repro.npz"))
        for name, declared in declared_types(case.program).items():
            if name in values and declared != "object" and values[name].dtype.name != declared:
                return f"The input {name!r} is fed {values[name].dtype.name}, but the model declares {declared}."
        return None

    def accepts_the_model(self, signature: Signature) -> bool:
        """Whether the toolchain did more than refuse the model. Then an invalid model does not excuse it."""
        return signature.kind not in ("exception", "diagnostic")

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        signature = plan.target
        misfed = self.misfed(case, signature)
        if self._input_passes("strict"):
            return Findings(True, misfed)
        if not self._input or self._input_passes("lenient"):
            return Findings(None, misfed)
        for told in self.run(self.check_job(case.program, "lenient")).told("refusal"):
            said = f"ONNX's checker refuses the reproducer, as it does the input: {told['reason']}"
            return (
                Findings(False, misfed, facts=(said,)) if self.accepts_the_model(signature) else Findings(False, said)
            )
        return Findings(False if self._input_checks["lenient"].told("refusal") else None, misfed)
