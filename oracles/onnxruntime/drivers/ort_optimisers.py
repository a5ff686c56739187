"""optimisers.py MODEL [SETTING...]: load trivial.onnx and then the model with the log on, which names each optimiser.

The first load lists them all, even where one of them crashes on the model.
"""

import sys

import onnxruntime as ort
from run_model import load  # type: ignore[import-not-found]

if __name__ == "__main__":
    ort.set_default_logger_severity(0)
    settings = dict(word.split("=", 1) for word in sys.argv[2:])
    load("trivial.onnx", settings)
    print("<model>", file=sys.stderr, flush=True)
    load(sys.argv[1], settings)
    print("</model>", file=sys.stderr, flush=True)
