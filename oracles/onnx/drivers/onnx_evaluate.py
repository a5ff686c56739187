"""evaluate.py MODEL [SETTING...]: record the signs that the input values do not suit the model.

A `parameter` is an input of a few numbers, such as axes or scales, with an op that reads it. A `refusal` says that
ONNX's evaluator knows the ops but fails on the values.
"""

import json
import os
import sys

import model_io  # type: ignore[import-not-found]
import onnx
from onnx.reference import ReferenceEvaluator

FEW = 8


def tell(**record: str) -> None:
    with open(os.environ["REDUCER_RECORDS"], "a") as records:
        print(json.dumps(record), file=records)


if __name__ == "__main__":
    feeds = model_io.inputs(sys.argv[1], dict(word.split("=", 1) for word in sys.argv[2:]))
    small = {name for name, value in feeds.items() if getattr(value, "ndim", 2) <= 1 and value.size <= FEW}
    for node in onnx.load(sys.argv[1], load_external_data=False).graph.node:
        for name in small.intersection(node.input[1:]):  # The first operand is the data that the op works on.
            tell(kind="parameter", name=name, op=node.op_type)
    evaluator = ReferenceEvaluator(sys.argv[1])
    try:
        evaluator.run(None, feeds)
    except (ValueError, IndexError, TypeError, AssertionError) as error:
        tell(kind="refusal", reason=str(error))
