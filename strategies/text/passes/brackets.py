"""Drop a bracket group with the lines that it spans, then its content, then its brackets."""

import bisect
import heapq
import re
from collections.abc import Iterator

from ..splicing import Span, text_pass

_BRACKET = re.compile(r"[()\[\]{}]")
_OPENER = {")": "(", "]": "[", "}": "{"}
LONGEST_UNWRAPPED = 2000  # Unwrapping copies the content, which at every depth would cost quadratic memory.
MOST_GROUPS = 20_000


def groups(text: str) -> Iterator[Span]:
    pairs, opened = [], []
    for hit in _BRACKET.finditer(text):
        if hit[0] not in _OPENER:
            opened.append(hit.start())
        elif opened and text[opened[-1]] == _OPENER[hit[0]]:
            pairs.append((opened.pop(), hit.end()))
    # Of very many groups only the largest are listed. The others have their turn once the text is smaller.
    pairs = sorted(heapq.nlargest(MOST_GROUPS, pairs, key=lambda pair: pair[1] - pair[0]))
    breaks = [-1, *(hit.start() for hit in re.finditer("\n", text)), len(text)]
    for start, end in pairs:
        first, last = bisect.bisect_left(breaks, start), bisect.bisect_left(breaks, end)
        if first < last:
            yield Span(breaks[first - 1] + 1, min(breaks[last] + 1, len(text)))
    yield from (Span(start + 1, end - 1) for start, end in pairs if end - start > 2)
    yield from (Span(start, end, text[start + 1 : end - 1]) for start, end in pairs if end - start < LONGEST_UNWRAPPED)


BRACKETS = text_pass("bracket groups", groups)
