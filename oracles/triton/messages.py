"""What Triton's front end says."""

import re
from dataclasses import replace

from reducer.contracts import Signature, mask

_REFUSED_OP = re.compile(r"error: '([\w.]+)' op ")
_FRONT_END = re.compile(r"CompilationError: at \d+:\d+:.{0,20000}?\n(?:E)?[ \t]*\^[ \t]*\n(?:E +)?([^\n]*)", re.DOTALL)


def front_end_error(signature: Signature, text: str) -> Signature | None:
    """The message comes after a quote of the kernel's source."""
    said = _FRONT_END.search(text) if signature.raised == "CompilationError" else None
    if not said:
        return None
    message = said[1].strip()
    return replace(
        signature, summary=f"CompilationError: {message}"[:200], cause=f"CompilationError {mask(message)[:90]}"
    )


def with_refused_op(signature: Signature, output: str) -> Signature:
    """A pass may name the op that it cannot handle and then abort in words that are the same for every op."""
    named = _REFUSED_OP.search(output) if signature.kind == "assertion" else None
    return replace(signature, detail=f"{signature.detail} {named[1]}") if named else signature
