"""Any consumer of an ONNX model. ONNX's own checker and evaluator run under the reducer's interpreter."""

import io
import json
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from reducer.contracts import Case, Command, Files, Findings, Job, Program, Request, Run, Signature, Warm
from reducer.contracts.values import Stage, StageResults, Tensor

from ..common import drivers
from ..common.command import CommandOracle

MODEL = "repro.onnx"
# Registering the ops takes longer than checking a small model.
OWN_ONNX = Warm("import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'; import onnx; onnx.defs.has('Add')")


def setting_words(settings: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{key}={value}" for key, value in settings.items())


def declared_types(program: Program) -> dict[str, str]:
    """The element type of each input that must be fed, as NumPy names it."""
    import onnx

    data = program.files[MODEL]
    assert isinstance(data, bytes)
    graph = onnx.ModelProto.FromString(data).graph
    stored = {tensor.name for tensor in graph.initializer}
    elements = {port.name: port.type.tensor_type.elem_type for port in graph.input if port.name not in stored}
    known = onnx.helper.get_all_tensor_dtypes()
    return {name: onnx.helper.tensor_dtype_to_np_dtype(each).name for name, each in elements.items() if each in known}


class OnnxOracle(CommandOracle):
    own_warm = OWN_ONNX
    _input_check: Future[Run] | None = None

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 5 if program.name == MODEL and request.words else 0

    def check_job(self, program: Program) -> Job:
        """Validity does not depend on the weights' values, so large data files are given by their size alone."""
        files = {name: content for name, content in program.files.items() if isinstance(content, bytes)}
        sizes = [f"{name}={path.stat().st_size}" for name, path in program.files.items() if isinstance(path, Path)]
        files["check.py"] = drivers.source("onnx/onnx_check.py")
        return Job((sys.executable, "check.py", MODEL, *sizes), files, warm=OWN_ONNX, counted=False)

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        thread = ThreadPoolExecutor(1)  # its server takes as long to start as the first runs do
        self._input_check = thread.submit(self.run, self.check_job(case.program))
        thread.shutdown(wait=False)

    def refusal(self) -> str | None:
        """Why the checker refuses the input."""
        run = self._input_check.result() if self._input_check else None
        if run is None or run.ok:
            return None
        return run.output.partition("refused: ")[2].strip()[:300] or f"it ends with status {run.status} on this model"

    def guards(self, case: Case[Any]) -> Sequence[Job]:
        return () if self.refusal() else (self.check_job(case.program),)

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
        import numpy as np

        saved = case.files.get("repro.npz")
        values = np.load(io.BytesIO(saved)) if isinstance(saved, bytes) else {}
        for name, declared in declared_types(case.program).items():
            if name in values and declared != "object" and values[name].dtype.name != declared:
                return f"The input {name!r} is fed {values[name].dtype.name}, but the model declares {declared}."
        return None

    def findings(self, case: Case[Any], signature: Signature) -> Findings:
        if reason := self.refusal():
            return Findings(False, f"ONNX's checker refuses the input: {reason}")
        return Findings(True if self._input_check else None, self.misfed(case, signature))
