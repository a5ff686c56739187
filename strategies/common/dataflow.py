"""Slicing of any dataflow graph, given as nodes in topological order that read and write named values."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Protocol, TypeVar


class Flow(Protocol):
    @property
    def reads(self) -> Sequence[str]: ...

    @property
    def writes(self) -> Sequence[str]: ...


N = TypeVar("N", bound=Flow)

# An op of which a graph holds no more than this is no part of a repeated layer.
RARE = 2


def needed(nodes: Sequence[N], values: Iterable[str], root: Callable[[N], bool] = lambda node: False) -> list[N]:
    """The roots, and the nodes on which they or these values depend."""
    live, kept = set(values), []
    for node in reversed(nodes):
        if root(node) or not live.isdisjoint(node.writes):
            live.update(node.reads)
            kept.append(node)
    return kept[::-1]


def read_by(nodes: Iterable[Flow]) -> set[str]:
    return {value for node in nodes for value in node.reads}


def free_values(nodes: Sequence[Flow]) -> list[str]:
    """What the nodes read and none of them writes, in the order of first use."""
    written = {value for node in nodes for value in node.writes}
    return list(dict.fromkeys(value for node in nodes for value in node.reads if value not in written))


def stranded(kept: Sequence[Flow], once_read: Collection[str]) -> list[str]:
    """The results that a cut leaves without a reader. Unless they become outputs, their nodes are dead code."""
    still_read = read_by(kept)
    return [value for node in kept for value in node.writes if value in once_read and value not in still_read]


def around(nodes: Sequence[N], seeds: Iterable[int], radius: int) -> list[N]:
    """The nodes at these positions, with their producers and their consumers up to `radius` edges away."""
    writer = {value: at for at, node in enumerate(nodes) for value in node.writes}
    before: defaultdict[int, set[int]] = defaultdict(set)
    after: defaultdict[int, set[int]] = defaultdict(set)
    for at, node in enumerate(nodes):
        for source in (writer[value] for value in node.reads if value in writer):
            before[at].add(source)
            after[source].add(at)
    start = set(seeds)
    found = set(start)
    for edges in (before, after):
        rim = start
        for _ in range(radius):
            rim = {neighbour for at in rim for neighbour in edges[at]}
            found |= rim
    return [nodes[at] for at in sorted(found)]


def rare(kinds: Sequence[Collection[Hashable]]) -> list[int]:
    """The positions of nodes that hold an uncommon kind of op. A model of many like layers tends to fail elsewhere."""
    counts = Counter(kind for held in kinds for kind in held)
    return [at for at, held in enumerate(kinds) if any(counts[kind] <= RARE for kind in held)]


def followed(aliases: Mapping[str, str]) -> dict[str, str]:
    """Each alias mapped to the end of its chain. They must be listed in topological order."""
    ends: dict[str, str] = {}
    for name, source in aliases.items():
        ends[name] = ends.get(source, source)
    return ends
