"""Drop a bracket group with the lines that it spans, then its content, then its brackets."""

import re
from collections.abc import Iterator

from ..program import Span
from ..splicing import text_pass

_BRACKET = re.compile(r"[()\[\]{}]")
_OPENER = {")": "(", "]": "[", "}": "{"}
LONGEST_UNWRAPPED = 2000  # unwrapping copies the content, which at every depth would cost quadratic memory


def groups(text: str) -> Iterator[Span]:
    pairs, opened = [], []
    for hit in _BRACKET.finditer(text):
        if hit[0] not in _OPENER:
            opened.append(hit.start())
        elif opened and text[opened[-1]] == _OPENER[hit[0]]:
            pairs.append((opened.pop(), hit.end()))
    pairs.sort()
    for start, end in pairs:
        if text.find("\n", start, end) >= 0:
            yield Span(text.rfind("\n", 0, start) + 1, text.find("\n", end) + 1 or len(text))
    yield from (Span(start + 1, end - 1) for start, end in pairs if end - start > 2)
    yield from (Span(start, end, text[start + 1 : end - 1]) for start, end in pairs if end - start < LONGEST_UNWRAPPED)


BRACKETS = text_pass("bracket groups", groups)
