"""ONNX Runtime."""

from functools import partial

from reducer.contracts import Backend

from ..common import hooks
from .messages import refine

BACKEND = Backend(
    packages=("onnxruntime",),
    variables=("ORT_",),
    always={"ORT_DISABLE_TELEMETRY": "1"},
    tracker="https://github.com/microsoft/onnxruntime/issues",
    refine=refine,
    hooks=partial(hooks.files, "onnxruntime", "onnxruntime/hooks"),
)
