"""What flows in and out of a part of any graph, given as nodes in topological order that read and write values."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Protocol, TypeVar


class Flow(Protocol):
    @property
    def reads(self) -> Collection[str]: ...

    @property
    def writes(self) -> Sequence[str]: ...


N = TypeVar("N", bound=Flow)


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


def followed(aliases: Mapping[str, str]) -> dict[str, str]:
    """Each alias mapped to the end of its chain. They must be listed in topological order."""
    ends: dict[str, str] = {}
    for name, source in aliases.items():
        ends[name] = ends.get(source, source)
    return ends
