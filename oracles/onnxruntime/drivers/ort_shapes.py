"""shapes.py MODEL [SETTING...]: run the model, and fail if a result has another shape than the model declares.

ONNX's checker misses a broadcast that an op forbids, such as a slope that is larger than the input of its PRelu.
"""

import sys

import model_io  # type: ignore[import-not-found]
from run_model import runner  # type: ignore[import-not-found]

if __name__ == "__main__":
    settings = dict(word.split("=", 1) for word in sys.argv[2:])
    model_io.check_shapes(sys.argv[1], runner(sys.argv[1], settings)(model_io.inputs(sys.argv[1], settings)))
