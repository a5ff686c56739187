"""Operands that are parameters of an op and not its data.

A scale of zero, a negative variance or a random exponent makes a model whose result no two runtimes need agree on.
"""

from collections.abc import Mapping, Sequence

from . import protos
from .model import Model

# These operands hold one number for each axis, so they keep their length as dimensions shrink.
PER_AXIS = {"Resize": (1, 2), "Upsample": (1,), "OneHot": (2,)}
MEANINGFUL = {
    **PER_AXIS,
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear", "Pow", "Div", "Mod", "Dropout"), (1,)),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), (1, 4, 6)),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"), (1, 3)),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), (1, 3)),
    **dict.fromkeys(("DynamicQuantizeMatMul", "MatMulNBits", "Range"), (2,)),
    "QGemm": (1, 4, 7),
    "MatMulIntegerToFloat": (2, 3),
    "BatchNormalization": (4,),
    "Clip": (1, 2),
    "OneHot": (1, 2),
    "NonMaxSuppression": (3, 4),
}
# The operand of one of these has the role that its result has.
_PASSING = ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze")


def _operands(model: Model, table: Mapping[str, Sequence[int]]) -> set[str]:
    found: set[str] = set()
    for node in reversed(list(protos.all_nodes(model.proto.graph.node))):
        passes = node.op_type in _PASSING and protos.key(node) in found
        places = (0,) if passes else table.get(node.op_type, ())
        found.update(node.input[at] for at in places if at < len(node.input))
    return found


def meaningful(model: Model) -> set[str]:
    return _operands(model, MEANINGFUL)


def per_axis(model: Model) -> set[str]:
    return _operands(model, PER_AXIS)
