"""OpenVINO, through its ONNX front end."""

from reducer.contracts import Backend
from reducer.contracts.backend import for_each

from .messages import innermost_cause

BACKEND = Backend(
    packages=("openvino",),
    variables=("OV_", "ONEDNN_", "DNNL_"),
    tracker="https://github.com/openvinotoolkit/openvino/issues",
    refine=for_each(innermost_cause),
)
