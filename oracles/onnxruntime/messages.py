"""What ONNX Runtime says, where the general rules would take the wrong part of it."""

import re
from dataclasses import replace

from reducer.contracts import Signature, mask

_ORT = re.compile(r"\[ONNXRuntimeError\] ?: ?\d+ ?: ?\w+ ?: ?(.*)|\[E:onnxruntime:[^\]\n]*\] (.*)")
_ORT_SOURCE = re.compile(
    r"(?:\S*[/\\])?(\w+\.(?:cc|h|cu|cpp)):\d+ (?:[^()]{0,400}\((?:[^()]|\([^()]*\)){0,1500}\)(?: const)?"
    r"(?:::<lambda.{0,300}?\)>)*(?: \[with [^\]]*\])?)?"
)
_ORT_NAMES = re.compile(
    r"Name: ?'[^']*'|(?i:node(?: name)?)[ :]*(?:\([^)]*\)|'[^']*'|(?<=:)\S+)|(?<=[Ii]nput|utput|value| name) ?'[^']*'"
    r"|Load model from .*? failed:|Exception during initialization:|Non-zero status code returned while running"
    r"|Status Message:|(?<=Missing Input):.*|\{[\d,]*\}"
)


def refine(found: list[Signature], text: str) -> list[Signature]:
    if not found and (logged := _ORT.search(text)):
        found = [Signature("exception", "", "", excerpt=logged[0][:2000])]
    return [_cause(signature, text) or signature for signature in found]


def _cause(signature: Signature, text: str) -> Signature | None:
    """Its messages bury the cause under a status code, node names and a C++ function's full name."""
    said = _ORT.search(signature.excerpt)
    if not said:
        return None
    whole = _ORT.search(text, max(0, text.find(said[0][:400]))) or said  # The excerpt may be cut short.
    message = _ORT_NAMES.sub("", _ORT_SOURCE.sub(r"\1: ", (whole[1] or whole[2] or "")[:4000]))
    summary = " ".join(message.split())
    if len(summary) > 160 and " was false. " in summary:
        summary = f"{summary.partition(': ')[0]}: {summary.partition(' was false. ')[2]}"
    excerpt = "\n".join([*signature.excerpt[: said.start()].split("\n")[:-1], whole[0][:1200]])
    return replace(
        signature,
        summary=summary[:200],
        cause=f"onnxruntime {mask(message)[:120]}",
        excerpt=excerpt,
        message=message[:1000],
    )
