"""What Dynamo and Inductor say."""

import re
from dataclasses import replace

from reducer.contracts import Signature, mask
from reducer.contracts.signature import CAUSE_LENGTH, SUMMARY_LENGTH

_WRAPPERS = ("InductorError", "BackendCompilerFailed")
_INNER = re.compile(r"(?:backend='\w+' raised: ?)?(?:(\w+):(?: |$))?(.*)", re.DOTALL)
DATA_DEPENDENT = re.compile(r"Could not (?:guard on|extract specialized integer from) data-dependent expression")
_ON_FAKE_TENSORS = re.compile(
    r"with fake tensors: call_\w+ (?:<(?:built-in )?\w+ )?([\w.]+).*?\): got \w+\(['\"]?(.*?)(?:\\n|['\"]?\)$)",
    re.MULTILINE,
)
_TARGET = re.compile(r"^(?:E +)?\s*target: (\S+)", re.MULTILINE)


def unwrapped(signature: Signature, text: str) -> Signature | None:
    """Releases wrap a back end's error differently, and a failed lowering's message is often empty but for the op."""
    raised, message = signature.raised, signature.message
    if unknown := DATA_DEPENDENT.search(message):
        # The expression is the program's own, and Dynamo and torch.export raise different errors around these words.
        return replace(signature, cause=mask(unknown[0]), detail="")
    if raised == "TorchRuntimeError" and (fake := _ON_FAKE_TENSORS.search(text)):
        # Dynamo's own first line is the same for every op and every error.
        said = f"{fake[1]} fails on fake tensors: {fake[2]}"
        return replace(signature, summary=said[:SUMMARY_LENGTH], reason=_words(said))
    if raised in _WRAPPERS and (inner := _INNER.match(message)):
        raised, message = inner[1] or "", inner[2]
    elif raised != "LoweringException":
        return None
    said = " ".join(": ".join(filter(None, (raised, message))).split())[:SUMMARY_LENGTH]
    signature = replace(signature, raised=raised, message=message)
    if raised != "LoweringException":
        return replace(signature, summary=said, cause=_words(said))
    target = _TARGET.search(signature.excerpt) or _TARGET.search(text)
    said, op = said.partition("target:")[0].rstrip(": "), target[1] if target else ""
    return replace(signature, summary=f"{said} in {op}", cause=f"{_words(said)} {op}")


def _words(message: str) -> str:
    """Symbolic sizes such as `s0` come and go as a program shrinks."""
    return mask(re.sub(r"\b[su]\d+\b", "", message))[:CAUSE_LENGTH]
