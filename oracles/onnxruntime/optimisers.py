"""Finds the optimiser of ONNX Runtime that a failure needs, by switching optimisers off."""

import bisect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# The log names the transformer that applies these rules, and not the rules. A release ignores names that it lacks.
RULES = (
    *("EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout", "ExpandElimination"),
    *("CastElimination", "CastChainElimination", "PreShapeNodeElimination", "NoopElimination", "DivMulFusion"),
    *("FuseReluClip", "GemmSumFusion", "GemmTransposeFusion", "NotWhereFusion", "ConvAddFusion", "ConvMulFusion"),
    *("ConvBNFusion", "Pad_Fusion", "MatMul_BatchNormalization_Fusion", "LabelEncoderFusion", "ClipQuantRewrite"),
    "ReluQuantRewrite",
)
# These are the optimisers of release 1.16, whose log names none.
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
    if runs and "</model>" not in real:  # An optimiser may have failed on its second turn.
        idle = set()
    names = [name for name, _ in _LOGGED.findall(trivial) if name not in idle]
    return list(dict.fromkeys([*(RULES if any("RuleBased" in name for name in names) else ()), *names]))


@dataclass(frozen=True)
class Cure:
    names: tuple[str, ...]  # The model passes with these optimisers off. The last is the culprit.

    @property
    def sentence(self) -> str:
        how = "is at fault" if len(self.names) == 1 else "causes the failure, but others must be off as well"
        return f"The optimiser {self.names[-1]} {how}: the model passes with {', '.join(self.names)} switched off."


def find_cure(names: Sequence[str], passes_without: Callable[[Sequence[str]], bool]) -> Cure | None:
    """Switch off ever longer prefixes of the list. The shortest that ends the failure ends with the culprit.

    One optimiser may run twice under two names. So where the culprit alone is no cure, the prefix is searched again.
    """
    needed: list[str] = []
    end = len(names) + 1
    while not needed or (end > 1 and not passes_without(needed)):
        end = bisect.bisect_left(range(end), True, lo=1, key=lambda count: passes_without([*names[:count], *needed]))
        if end > len(names) or names[end - 1] in needed:
            return None
        needed.insert(0, names[end - 1])
    return Cure(tuple(needed))
