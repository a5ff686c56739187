"""Run an ONNX model with OpenVINO: run_model.py MODEL [device=GPU] [config.KEY=VALUE]"""

from __future__ import annotations

import sys
from typing import Any

import model_io  # type: ignore[import-not-found]

# Importing OpenVINO's converter sends a usage report. The runtime reads ONNX without it.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

NAME, REFERENCE = "OpenVINO", "onnxruntime"
# Without this, a MatMul with weights of 8 or 4 bits quantises its other operand too.
EXACT = {"config.DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}


def runner(model: str, settings: dict[str, str]) -> Any:
    """A function from the inputs to the outputs. It computes in float32, where many devices would choose 16 bits."""
    config = {key.partition(".")[2]: value for key, value in settings.items() if key.startswith("config.")}
    device = settings.get("device", "CPU")
    threads = {"INFERENCE_NUM_THREADS": "1"} if device == "CPU" else {}
    compiled = ov.Core().compile_model(model, device, {"INFERENCE_PRECISION_HINT": "f32", **threads, **config})
    with open(model, "rb") as file:
        outputs = [port.one("name") for port in model_io.Message("Model", file.read()).one("graph")["output"]]

    def run(feeds: dict[str, Any]) -> dict[str, Any]:
        known = {name for port in compiled.inputs for name in port.get_names()}
        results = compiled({name: value for name, value in feeds.items() if name in known})
        return {name: results[at] for at, name in enumerate(outputs)}

    return run


if __name__ == "__main__":
    settings = dict(word.split("=", 1) for word in sys.argv[2:])
    runner(sys.argv[1], settings)(model_io.inputs(sys.argv[1], settings))
