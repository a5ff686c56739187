"""A graph that a compiler captured from a Python program. Any part of it can be written as a script of its own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol, Self


class Node(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def reads(self) -> Collection[str]: ...


class Graph(Protocol):
    @property
    def nodes(self) -> Sequence[Node]:
        """Those that the script computes, each after those that it reads. Any other is one of its inputs."""

    @property
    def suspects(self) -> Sequence[Collection[str]]:
        """Groups of nodes that may fail by themselves, the likeliest first."""

    @property
    def is_wrong(self) -> bool:
        """Whether it gives wrong values. Their cause then lies before the suspects, and never after them."""

    @property
    def levels(self) -> Mapping[str, int]:
        """Which value each input has. Number 0 is the simplest, and each higher one is nearer to the real value."""

    @property
    def source(self) -> str | None:
        """None where these nodes cannot show the failure, as when a backward pass has nothing to go through."""

    @property
    def files(self) -> Mapping[str, bytes]:
        """The recorded tensors that the script loads."""

    def keeping(self, names: Collection[str]) -> Self: ...

    def with_levels(self, levels: Mapping[str, int]) -> Self: ...

    def plainer(self) -> Iterable[Self]:
        """The same nodes, compiled in ways that are shorter to write but less like the program's."""
