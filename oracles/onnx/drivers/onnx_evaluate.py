"""evaluate.py MODEL [SETTING...]: run ONNX's evaluator, and record any sign that the values do not suit the model."""

import sys

import onnx
from onnx.reference import ReferenceEvaluator

from .model_io import PARAMETER_ELEMENTS, check_shapes, inputs
from .records import Parameter, Refusal

if __name__ == "__main__":
    feeds = inputs(sys.argv[1], dict(word.split("=", 1) for word in sys.argv[2:]))
    small = {
        name for name, value in feeds.items() if getattr(value, "ndim", 2) <= 1 and value.size <= PARAMETER_ELEMENTS
    }
    for node in onnx.load(sys.argv[1], load_external_data=False).graph.node:
        for name in small.intersection(node.input[1:]):  # The first operand is the data that the op works on.
            Parameter(name, node.op_type).tell()
    evaluator = ReferenceEvaluator(sys.argv[1])
    try:
        results = evaluator.run(None, feeds)
    except (ValueError, IndexError, TypeError, AssertionError) as error:
        Refusal(str(error)).tell()
        raise
    check_shapes(sys.argv[1], dict(zip(evaluator.output_names, results)))
