"""optimisers.py MODEL [SETTING...]: load a trivial model with the log on, which names each optimiser as it runs."""

import sys

import onnxruntime as ort
from run_model import load  # type: ignore[import-not-found]

if __name__ == "__main__":
    ort.set_default_logger_severity(0)
    load(sys.argv[1], dict(word.split("=", 1) for word in sys.argv[2:]))
