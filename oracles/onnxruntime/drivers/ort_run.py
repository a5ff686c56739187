"""Run a model with ONNX Runtime: run_model.py MODEL [providers=A,B] [level=basic] [disable=Optimiser] [KEY=VALUE]"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import model_io  # type: ignore[import-not-found]
import onnxruntime as ort

NAME, REFERENCE = "ONNX Runtime", "unoptimised"
# Without these, 8-bit products may saturate on x86 CPUs that lack VNNI, and a 4-bit MatMul quantises its input too.
EXACT = {"session.x64quantprecision": "1", "session.qdq_matmulnbits_accuracy_level": "1"}
NOT_IN_NUMPY = ("bfloat16", "float8", "float6", "float4", "int4", "int2")


class Session(ort.InferenceSession):  # type: ignore[misc]
    """When a provider fails, the base class tries again on the CPU, and with every optimiser on. This one does not."""

    _enable_fallback = property(lambda self: False, lambda self, value: None)


def load(model: str, settings: dict[str, str]) -> Any:
    options = ort.SessionOptions()
    level = {"none": "DISABLE_ALL"}.get(settings.get("level", ""), "ENABLE_" + settings.get("level", "all").upper())
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, "ORT_" + level)
    options.intra_op_num_threads = int(settings.get("threads", 1))
    options.enable_profiling, options.profile_file_prefix = "profile" in settings, settings.get("profile", "")
    for key, value in settings.items():
        if key.startswith(("session.", "optimization.", "mlas.", "ep.")):
            options.add_session_config_entry(key, value)
    providers = settings.get("providers", "CPUExecutionProvider").split(",")
    disabled = set(filter(None, settings.get("disable", "").split(",")))
    return Session(model, options, providers=providers, disabled_optimizers=disabled)


def runner(model: str, settings: dict[str, str]) -> Any:
    """A function from the inputs to the outputs. Outputs of a type that NumPy lacks are computed, but left out."""
    session = load(model, settings)
    ports = (*session.get_inputs(), *session.get_outputs())
    raw = {port.name for port in ports if any(name in port.type.lower() for name in NOT_IN_NUMPY)}
    outputs = [port.name for port in session.get_outputs() if port.name not in raw]

    def run(feeds: dict[str, Any]) -> dict[str, Any]:
        feeds = dict(feeds)
        for name in raw.intersection(feeds):
            element = model_io.fed(Path(model).read_bytes())[name].one("tensor").one("elem_type")
            feeds[name] = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(feeds[name], element)
        if outputs:
            return dict(zip(outputs, session.run(outputs, feeds)))
        wrapped = {
            name: each if name in raw else ort.OrtValue.ortvalue_from_numpy(each) for name, each in feeds.items()
        }
        session.run_with_ort_values(None, wrapped)
        return {}

    return run


if __name__ == "__main__":
    settings = dict(word.split("=", 1) for word in sys.argv[2:])
    runner(sys.argv[1], settings)(model_io.inputs(sys.argv[1], settings))
