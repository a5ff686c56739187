"""Finds the optimiser of ONNX Runtime that a failure needs, by switching optimisers off."""

import bisect
import re
from collections.abc import Callable, Sequence

Cure = tuple[str, ...]  # The model passes with these optimisers off. The last is the culprit.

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


def blamed(cures: Sequence[Cure]) -> tuple[str, str]:
    """The name of what is at fault, and a sentence. Of several that the failure needs, any may have the bug."""
    names, choices = [cure[-1] for cure in cures], " or ".join(", ".join(cure) for cure in cures)
    if not cures:
        return "", "The model passes with graph optimisation off."
    if len(cures) > 1:
        said = f"The failure needs the optimisers {' and '.join(names)} together"
    else:
        how = "is at fault" if len(cures[0]) == 1 else "causes the failure, but others must be off as well"
        said = f"The optimiser {names[0]} {how}"
    return " + ".join(names), f"{said}: the model passes with {choices} switched off."


def find_cures(names: Sequence[str], passes_without: Callable[[Sequence[str]], bool]) -> list[Cure]:
    """The cures that have no optimiser in common. The transformer of the rules is no second one."""
    cures: list[Cure] = []
    while names and (not cures or passes_without(names)) and (cure := _find_cure(names, passes_without)):
        cures.append(cure)
        names = [name for name in names if name not in cure and "RuleBased" not in name]
    return cures


def _find_cure(names: Sequence[str], passes_without: Callable[[Sequence[str]], bool]) -> Cure | None:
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
    return tuple(needed)
