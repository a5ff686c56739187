"""Drop lines."""

import re
from collections.abc import Iterator

from ..splicing import Span, text_pass

_LINE = re.compile(r".*\n|.+")


def lines(text: str) -> Iterator[Span]:
    return (Span(*line.span()) for line in _LINE.finditer(text))


LINES = text_pass("lines", lines)
