"""run_onnx.py MODEL: fail where optimising breaks a model that runs without it."""

import sys
from typing import Any

import numpy as np
import onnxruntime as ort


def run(level: Any) -> Any:
    options, random = ort.SessionOptions(), np.random.default_rng(0)
    options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, 1, 4
    session = ort.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"], enable_fallback=0)
    feeds = {}
    for port in session.get_inputs():
        dtype = np.dtype({"float": "float32"}.get(port.type[7:-1], port.type[7:-1]))
        feeds[port.name] = np.asarray(
            random.standard_normal(port.shape) if dtype.kind == "f" else np.ones(port.shape), dtype
        )
    return session.run(None, feeds)


if __name__ == "__main__":
    try:
        plain = run(ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
    except Exception:  # This release lacks a kernel, or the values do not suit the model.
        sys.exit(0)
    for actual, expected in zip(run(ort.GraphOptimizationLevel.ORT_ENABLE_ALL), plain, strict=True):
        slack = 3 if expected.dtype.itemsize == 1 else 0.3
        if actual.shape != expected.shape or not np.allclose(1.0 * actual, 1.0 * expected, 0.1, slack, equal_nan=True):
            sys.exit("error: wrong result")
