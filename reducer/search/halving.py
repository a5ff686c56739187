"""Delta debugging over a list of edits, as an immutable state: ask for the next chunk, say how it went.

Chunks are tried breadth first, so that the largest cuts, which give the cheapest runs, come first. Where a chunk is
refused and its first half holds, the second half must hold what is needed: it is split without a run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain
from typing import TypeVar

from ..contracts import Pace

E = TypeVar("E")
SINGLY_UP_TO = 3  # Halving three edits saves no run.


class Role(Enum):
    WHOLE = auto()
    FIRST_HALF = auto()  # The next chunk in the queue is its twin.
    SINGLES = auto()


Chunk = tuple[range, Role]


def _split(span: range) -> tuple[Chunk, ...]:
    if len(span) == 1:
        return ()
    if len(span) == SINGLY_UP_TO:
        return ((span, Role.SINGLES),)
    middle = len(span) // 2
    return (span[:middle], Role.FIRST_HALF), (span[middle:], Role.WHOLE)


@dataclass(frozen=True)
class Sweep:
    queue: tuple[Chunk, ...]
    choose: bool = False
    taken: tuple[range, ...] = ()
    needed: tuple[int, ...] = ()  # These edits are inferred to be refused, without a run of their own.
    misses: int = 0  # So many were refused since the last gain.

    @classmethod
    def over(cls, count: int, pace: Pace) -> "Sweep":
        role = Role.WHOLE if pace is Pace.HALVE else Role.SINGLES
        return cls(((range(count), role),) if count else (), pace is Pace.CHOOSE)

    @property
    def done(self) -> bool:
        return not self.queue

    @property
    def chunk(self) -> range:
        span, role = self.queue[0]
        return span[:1] if role is Role.SINGLES else span

    @property
    def left(self) -> int:
        return sum(len(span) for span, _ in self.queue)

    def awaits(self, chunk: range) -> bool:
        """Whether its edits are still undecided."""
        return any(span.start <= chunk.start and chunk.stop <= span.stop for span, _ in self.queue)

    def trial(self, edits: Sequence[E]) -> list[E]:
        """The edits of the next candidate: all that have held, and the chunk."""
        spans = sorted((*self.taken, self.chunk), key=lambda span: span.start)
        return list(chain.from_iterable(edits[span.start : span.stop] for span in spans))

    def after(self, interesting: bool) -> "Sweep":
        (span, role), rest, needed = self.queue[0], self.queue[1:], self.needed
        if role is Role.SINGLES:
            rest = ((span[1:], role), *rest) if len(span) > 1 else rest
        elif not interesting:
            rest += _split(span)
        elif role is Role.FIRST_HALF:
            twin = rest[0][0]
            rest = rest[1:] + _split(twin)
            needed += (twin[0],) if len(twin) == 1 else ()
        if not interesting:
            return replace(self, queue=rest, misses=self.misses + 1)
        return Sweep(() if self.choose else rest, self.choose, (*self.taken, self.chunk), needed)
