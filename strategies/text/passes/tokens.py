"""Drop words and punctuation marks."""

import re
from collections.abc import Iterator

from ..splicing import Span, text_pass

_TOKEN = re.compile(r"(?:\w+|[^\w\s])[ \t]*")
MOST_TOKENS = 100_000  # A longer text is cut into this many runs of equal length.


def tokens(text: str) -> Iterator[Span]:
    stretch = len(text) // MOST_TOKENS
    if stretch > 8:
        return (Span(start, min(start + stretch, len(text))) for start in range(0, len(text), stretch))
    return (Span(*token.span()) for token in _TOKEN.finditer(text))


TOKENS = text_pass("tokens", tokens)
