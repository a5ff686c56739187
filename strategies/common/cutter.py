"""Cuts any graph down, by halving it or by keeping the slice around the nodes that a clue points at.

Take `a -> b -> c -> d -> e`, and an error that names the op of `c`. The guess `Guess(named, before=1)` keeps `b` and
`c`. The format then feeds `b` the value that `a` gave, and makes an output of `c`, which has lost its reader.
`dataflow.py` finds those two ends. If no guess holds, halving gets there in more runs.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from reducer.contracts import Case, Pace, Pass, Session

from .dataflow import Flow

WORTH_GUESSING = 12  # Halving deals with fewer nodes in as few runs.
# An op is rare if a graph holds no more than two of it, or than this share. Then it is no part of a repeated layer.
RARE_COUNT, RARE_SHARE = 2, 1 / 200
TOP_FRAMES = 16  # Frames further down belong to the pass manager.
OUTPUT_TAIL = 100_000  # An error stands at the end of the output, which may be huge.


class Node(Flow, Protocol):
    @property
    def key(self) -> Hashable:
        """It names the node through every edit."""

    @property
    def kinds(self) -> Collection[str]:
        """The names of the ops that it is or holds."""


Clue = Callable[[Case[Any], Sequence[Any], Session], Iterable[Node]]  # It picks the suspects among the nodes.
Without = Callable[[Case[Any], Sequence[Any], Session], Case[Any] | None]  # It takes out the nodes of these keys.


class Guess(NamedTuple):
    clue: Clue
    before: int = 0  # So many steps of the suspects' producers stay,
    after: int = 0  # and so many of their consumers.
    without: Without | None = None  # It cuts in another way than the graph's own.


@dataclass(frozen=True)
class Cutter:
    """All that a format has to give."""

    nodes: Callable[[Any], Sequence[Node]]  # The nodes of a program that may go, each after its producers.
    without: Without

    def halving(self, name: str, shortcut: bool = False) -> Pass[Any, Any]:
        """The nodes are in order, so this cuts at both ends and then in the middle."""

        def keys(case: Case[Any], session: Session) -> list[Hashable]:
            return [node.key for node in self.nodes(case.program)]

        return Pass(name, keys, self.without, shortcut=shortcut)

    def slicing(self, *guesses: Guess, least: int = WORTH_GUESSING) -> Pass[Any, Guess]:
        """The first guess that holds often removes 99% in one run. Graphs of up to `least` nodes are only halved."""

        def listed(case: Case[Any], session: Session) -> Sequence[Guess]:
            return guesses if len(self.nodes(case.program)) > least else ()

        def keep(case: Case[Any], chosen: Sequence[Guess], session: Session) -> Case[Any] | None:
            [guess], nodes = chosen, self.nodes(case.program)
            kept = around(nodes, {node.key for node in guess.clue(case, nodes, session)}, guess.before, guess.after)
            if not 0 < 2 * len(kept) <= len(nodes):
                return None
            return (guess.without or self.without)(case, [node.key for node in nodes if node.key not in kept], session)

        return Pass("slice", listed, keep, Pace.CHOOSE, shortcut=True)


def around(nodes: Sequence[Node], suspects: Collection[Hashable], before: int, after: int) -> set[Hashable]:
    """The keys of the suspects, and of the nodes up to so many steps before and after them."""
    kept = set(suspects)
    wanted: dict[str, int] = {}  # From each of these values, the slice reaches so many steps further.
    for node in reversed(nodes) if before and suspects else ():
        # An earlier node may write a value of the same name in another scope, so each is taken off once found.
        steps = max([before if node.key in suspects else -1, *(wanted.pop(name, -1) for name in node.writes)])
        if steps >= 0:
            kept.add(node.key)
            wanted.update({name: max(steps - 1, wanted.get(name, -1)) for name in node.reads})
    wanted.clear()
    for node in nodes if after and suspects else ():
        steps = max([after if node.key in suspects else -1, *(wanted.get(name, -1) for name in node.reads)])
        if steps >= 0:
            kept.add(node.key)
            wanted.update(dict.fromkeys(node.writes, steps - 1))
    return kept


def census(nodes: Iterable[Node]) -> Counter[str]:
    return Counter(kind for node in nodes for kind in node.kinds)


def holding(nodes: Sequence[Node], kinds: set[str]) -> list[Node]:
    return [node for node in nodes if not kinds.isdisjoint(node.kinds)]


def rare(case: Case[Any], nodes: Sequence[Node], session: Session) -> list[Node]:
    """A model of many like layers tends to fail elsewhere."""
    most = max(RARE_COUNT, RARE_SHARE * len(nodes))
    return holding(nodes, {kind for kind, count in census(nodes).items() if count <= most})


def named(case: Case[Any], nodes: Sequence[Node], session: Session) -> list[Node]:
    """The ops that the failure names, by a message that says `Conv` or `tt.scan`, or by a frame that says `ScanOp`."""
    frames = re.findall(r"^ *#\d+ 0x.*", session.output, re.MULTILINE)[:TOP_FRAMES]
    failure = session.signature
    evidence = "\n".join([failure.message, failure.excerpt, *frames])
    said = " ".join([failure.message, failure.detail, *(frame.symbol for frame in failure.frames[:1])])
    words = set(re.findall(r"[a-z0-9]+", said.lower().replace("_", "")))
    classes = {name.lower() for name in re.findall(r"([A-Z][A-Za-z0-9]+?)Op(?![a-z])", evidence)}

    def is_named(kind: str) -> bool:
        """A name without a dialect is a common word, so it counts only in the failure's own words."""
        dialect, _, name = kind.lower().replace("_", "").rpartition(".")
        return (kind in evidence or name in classes) if dialect else name in words

    return holding(nodes, set(filter(is_named, census(nodes))))


def quoted_names(session: Session) -> set[str]:
    """What may be names of nodes or values in the output. A bare word or number is none."""
    said = session.output[-OUTPUT_TAIL:]
    return {*re.findall(r"""['"(]([^'"()\n]+)(?=['")])""", said), *re.findall(r"[^\s'\"(),]*[/_][^\s'\"(),]*", said)}
