"""OpenVINO: an ONNX model that it cannot compile or run, or on which it computes another result than a reference."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from reducer.contracts import Case, Command, Job, Program, Request, Variant, Warm

from ..common.command import command_imports
from ..onnx.oracle import OnnxOracle
from ..onnx.runtime import RuntimeOracle
from ..onnx.settings import COMPARING, MODEL, SEEDING, is_own, settings_of, with_settings
from . import BACKEND

# As in the driver, OpenVINO is imported without its converter, which would send a usage report.
_SETUP = (
    "import os, sys\nos.environ.setdefault('OPENBLAS_NUM_THREADS', '1')\nsys.modules['openvino.tools.ovc'] = None\n"
)


class OpenVinoOracle(RuntimeOracle):
    backend = BACKEND
    driver = "openvino/openvino_run.py"
    warm = Warm(_SETUP + Warm.importing(["numpy.random", "openvino", "onnxruntime"]).setup, faithful=True)
    references = ("onnxruntime", "reference")
    settings = ("device", "config.*", *COMPARING, *SEEDING)

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        if program.name != MODEL:
            return 0
        named = any(requirement.lower().startswith("openvino") for requirement in request.options.with_)
        return 10 if command_imports(request, "openvino") or (named and not request.words) else 0

    def trace_job(self, command: Command) -> Job:
        """ONNX Runtime makes the run where the toolchain has it, and ONNX's far slower evaluator where not."""
        return super().trace_job(command) if self._has_ort else OnnxOracle.trace_job(self, command)

    @cached_property
    def _has_ort(self) -> bool:
        files = {"probe.py": b"import onnxruntime"}
        return self.run(Job((self.request.python, "probe.py"), files, warm=self.warm, counted=False)).ok

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        device = settings_of(case.command).get("device", "CPU")
        if is_own(case.command) and device != "CPU":
            yield Variant(f"device {device} -> CPU", Case(case.program, with_settings(case.command, {"device": "CPU"})))
