"""Says in a line or two why the result has the input's bug, or that the evidence for that is weak."""

from typing import Any

from ..contracts import Case, Signature
from ..verdicts.judge import Judge


def _basis(signature: Signature, places: int) -> str:
    if places > 1:
        return f"die of a bad pointer, which was seen to fault at {places} places"
    if signature.kind == "signal":
        return "die of the same signal" if signature.is_bare_signal else "die at the same place of the native stack"
    return {
        "assertion": "stop at the same assertion or fatal error",
        "exception": "fail their own check" if signature.is_own_check else "raise the same exception",
        "diagnostic": "get the same diagnostic",
        "hang": "outlast the time limit",
        "memory": "outgrow the memory limit",
        "mismatch": "give different results",
    }.get(signature.kind, "meet the criterion that was given")


def evidence(case: Case[Any], judge: Judge) -> str:
    signature = judge.target.signature
    controls = [control for control in judge.controls.all if judge.controls.was_passed(control.name, case)]
    places = len(judge.target.signatures) + len(judge.target.borrowed)
    sentence = f"The original input and this reproducer both {_basis(signature, places)}"
    sentence += f". Both pass {', and both pass '.join(control.name for control in controls)}." if controls else "."
    if signature.is_weak and signature.kind != "custom" and not any(control.is_specific for control in controls):
        sentence += (
            " That is weak evidence of one bug, since other faults look the same; it would be strong with a release"
            " on which the input passes (--good-with)."
        )
    if unchecked := [control.name for control in judge.controls.all if control not in controls]:
        sentence += f" It was not checked whether the reproducer passes {' or '.join(unchecked)}, as the input does."
    return sentence
