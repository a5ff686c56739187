"""shapes.py MODEL [SETTING...]: run the model, and fail if a result has another shape than the model declares.

ONNX's checker misses a broadcast that an op forbids, such as a slope that is larger than the input of its PRelu.
"""

import sys

import model_io  # type: ignore[import-not-found]
from run_model import runner  # type: ignore[import-not-found]

if __name__ == "__main__":
    settings = dict(word.split("=", 1) for word in sys.argv[2:])
    results = runner(sys.argv[1], settings)(model_io.inputs(sys.argv[1], settings))
    with open(sys.argv[1], "rb") as file:
        outputs = model_io.Message("Model", file.read()).one("graph")["output"]
    for port in outputs:
        for declared in port.one("type").one("tensor")["shape"] if port.one("name") in results else ():
            shape, sizes = results[port.one("name")].shape, [dim["dim_value"] for dim in declared["dim"]]
            if len(sizes) != len(shape) or any(size not in ([], [real]) for size, real in zip(sizes, shape)):
                sys.exit(f"{port.one('name')} has the shape {shape}")
