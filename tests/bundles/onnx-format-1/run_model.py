"""Run a model with ONNX Runtime: run_model.py MODEL [providers=A,B] [level=basic] [disable=Optimiser] [KEY=VALUE]"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

# ONNX's numbers for the types that NumPy lacks. They are fed as raw zeros.
RAW = {"bfloat16": 16, "float8e4m3fn": 17, "float8e4m3fnuz": 18, "float8e5m2": 19, "float8e5m2fnuz": 20}


class Session(ort.InferenceSession):  # type: ignore[misc]
    """When a provider fails, the base class tries again on the CPU, and with every optimiser on."""

    _enable_fallback = property(lambda self: False, lambda self, value: None)


def load(model: str, settings: dict[str, str]) -> Any:
    options = ort.SessionOptions()
    level = {"none": "DISABLE_ALL"}.get(settings.get("level", ""), "ENABLE_" + settings.get("level", "all").upper())
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, "ORT_" + level)
    options.intra_op_num_threads = int(settings.get("threads", 1))
    for key, value in settings.items():
        if key.startswith(("session.", "optimization.", "mlas.", "ep.")):
            options.add_session_config_entry(key, value)
    providers = settings.get("providers", "CPUExecutionProvider").split(",")
    disabled = set(filter(None, settings.get("disable", "").split(",")))
    return Session(model, options, providers=providers, disabled_optimizers=disabled)


def inputs(model: str, session: Any) -> dict[str, Any]:
    """The values in the .npz beside the model, and seeded ones for the rest."""
    saved, random = Path(model).with_suffix(".npz"), np.random.default_rng(0)
    values = dict(np.load(saved)) if saved.exists() else {}
    for each in session.get_inputs():
        if each.name not in values:
            shape = [size if isinstance(size, int) and size >= 0 else 8 for size in each.shape]
            name = each.type.split("(")[-1].rstrip(")")
            if name in RAW:
                zeros = np.zeros(shape, "uint16" if name == "bfloat16" else "uint8")
                values[each.name] = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(zeros, RAW[name])
                continue
            dtype = np.dtype({"float": "float32", "string": "str"}.get(name, name))
            value = np.asarray(random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape), dtype)
            values[each.name] = [value] if "seq(" in each.type else value
    return values


if __name__ == "__main__":
    session = load(sys.argv[1], dict(word.split("=", 1) for word in sys.argv[2:]))
    session.run(None, inputs(sys.argv[1], session))
