"""Finds the optimiser of ONNX Runtime that a failure needs, by switching optimisers off."""

import bisect
import re
from collections.abc import Callable, Sequence

from reducer.contracts import Culprit

# The log names the transformer that applies these rules, and not the rules. A release ignores names that it lacks.
RULES = (
    *("EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout", "ExpandElimination"),
    *("CastElimination", "CastChainElimination", "PreShapeNodeElimination", "NoopElimination", "DivMulFusion"),
    *("FuseReluClip", "GemmSumFusion", "GemmTransposeFusion", "NotWhereFusion", "ConvAddFusion", "ConvMulFusion"),
    *("ConvBNFusion", "Pad_Fusion", "MatMul_BatchNormalization_Fusion", "LabelEncoderFusion", "ClipQuantRewrite"),
    "ReluQuantRewrite",
)
# Those of release 1.16, whose log names none.
UNLOGGED = (
    *("DoubleQDQPairsRemover", "ConstantSharing", "CommonSubexpressionElimination", "ConstantFolding"),
    *("MatMulAddFusion", "ReshapeFusion", "QDQPropagationTransformer", "TransposeOptimizer", "QDQS8ToU8Transformer"),
    *("QDQSelectorActionTransformer", "GemmActivationFusion", "MatMulIntegerToFloatFusion"),
    *("DynamicQuantizeMatMulFusion", "ConvActivationFusion", "GeluFusion", "LayerNormFusion"),
    *("SimplifiedLayerNormFusion", "AttentionFusion", "EmbedLayerNormFusion", "GatherToSplitFusion"),
    *("GatherToSliceFusion", "MatmulTransposeFusion", "BiasGeluFusion", "SkipLayerNormFusion", "FastGeluFusion"),
    *("QuickGeluFusion", "BiasSoftmaxFusion", "BiasDropoutFusion", "MatMulScaleFusion", "MatMulActivationFusion"),
    *("QDQFinalCleanupTransformer", "NchwcTransformer", "NhwcTransformer", "ConvAddActivationFusion"),
)
_LOGGED = re.compile(r"GraphTransformer (\w+) modified: (\d)")


def suspects(log: str) -> list[str]:
    """The optimisers that changed the model or may not have ended, in order, with rules before their transformer."""
    trivial, loaded, real = log.partition("<model>")
    if loaded and not _LOGGED.search(trivial):
        return [*RULES, *UNLOGGED]
    runs = _LOGGED.findall(real)
    idle = {name for name, _ in runs} - {name for name, modified in runs if modified != "0"}
    if runs and "</model>" not in real:  # it may have failed on its second turn
        idle = set()
    names = [name for name, _ in _LOGGED.findall(trivial) if name not in idle]
    return list(dict.fromkeys([*(RULES if any("RuleBased" in name for name in names) else ()), *names]))


def find_culprit(names: Sequence[str], fails_without: Callable[[Sequence[str]], bool]) -> Culprit | None:
    """Switch off ever longer prefixes of the list: the one that ends the failure ends with the culprit."""
    count = bisect.bisect_left(range(len(names) + 1), True, lo=1, key=lambda count: not fails_without(names[:count]))
    if count > len(names):
        return None
    name = names[count - 1]
    if count > 1 and fails_without([name]):
        return Culprit(
            name, None, f"The optimiser {name} causes the failure, but switching it off alone does not end it."
        )
    sentence = f"The optimiser {name} is at fault: the model passes with disabled_optimizers=[{name!r}]."
    return Culprit(name, None, sentence)
