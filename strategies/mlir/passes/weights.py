"""Drop large literals from the text as given. They are most of its bytes, and each later step would copy them."""

import re
from collections.abc import Iterator

from ...text.splicing import Span, text_pass

LARGE = 1 << 14  # A literal of this many characters counts as a weight.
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
        elif text.startswith(",\n", position):  # A resource is still valid without its blob.
            yield Span(text.rfind("\n", 0, start), position + 1)
        else:
            yield Span(start, position, '"0x04000000"')  # The last blob of a list keeps only its alignment.


WEIGHTS = text_pass("weights", large_literals)
