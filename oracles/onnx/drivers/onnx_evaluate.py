"""evaluate.py MODEL [SETTING...]: record a refusal if ONNX's evaluator knows the ops but fails on the values."""

import json
import os
import sys

import model_io  # type: ignore[import-not-found]
from onnx.reference import ReferenceEvaluator

if __name__ == "__main__":
    evaluator = ReferenceEvaluator(sys.argv[1])
    feeds = model_io.inputs(sys.argv[1], dict(word.split("=", 1) for word in sys.argv[2:]))
    try:
        evaluator.run(None, feeds)
    except (ValueError, IndexError, TypeError, AssertionError) as error:
        with open(os.environ["REDUCER_RECORDS"], "a") as records:
            print(json.dumps({"kind": "refusal", "reason": str(error)}), file=records)
