"""A text with no known structure."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from reducer.contracts import TextProgram


@dataclass(frozen=True)
class Text(TextProgram):
    content: str
    suffix: str

    @property
    def name(self) -> str:
        return f"repro{self.suffix or '.txt'}"

    @property
    def text(self) -> str:
        return self.content

    @cached_property
    def units(self) -> int:
        return self.content.count("\n") + (not self.content.endswith("\n") and bool(self.content))


@dataclass(frozen=True, eq=False)
class Splice:
    """Replace a span. Two are equal when they make the same change to the same words, wherever those now stand."""

    start: int
    end: int
    new: str
    identity: tuple[object, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Splice) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)


class Span(NamedTuple):
    start: int
    end: int
    new: str = ""


def splices(text: str, spans: Iterable[Span]) -> Iterator[Splice]:
    seen: Counter[tuple[str, str]] = Counter()
    for start, end, new in spans:
        words = (text[start : min(end, start + 200)], new)
        seen[words] += 1
        yield Splice(start, end, new, (words, seen[words]))


def spliced(text: str, edits: Iterable[Splice | Span]) -> str:
    """Where two overlap, the one that starts first wins."""
    pieces, position = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if edit.start >= position:
            pieces += [text[position : edit.start], edit.new]
            position = edit.end
    return "".join([*pieces, text[position:]])
