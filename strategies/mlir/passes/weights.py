"""Drop large literals from the text as given. They are most of its bytes, and each later step would copy them."""

import re
from collections.abc import Iterator

from ...text.program import Span
from ...text.splicing import text_pass

LARGE = 1 << 14  # characters
_ELEMENT = re.compile(r"> : \w+<[\dx]*(complex<)?(bf|tf|f)?")


def large_literals(text: str) -> Iterator[Span]:
    position = 0
    while (start := text.find('"0x', position)) >= 0:
        position = text.find('"', start + 1) + 1 or len(text)
        if position - start < LARGE:
            continue
        if element := _ELEMENT.match(text, position):
            zero = "0.0" if element[2] else "0"
            yield Span(start, position, f"({zero},{zero})" if element[1] else zero)
        elif text.startswith(",\n", position):  # a resource is still valid without its blob
            yield Span(text.rfind("\n", 0, start), position + 1)
        else:
            yield Span(start, position, '"0x04000000"')  # the last of a list: only the blob's alignment stays


WEIGHTS = text_pass("weights", large_literals)
