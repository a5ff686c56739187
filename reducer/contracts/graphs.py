"""The capability to capture the graphs that a compiler makes of a Python program, so that a graph can be shrunk."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from .case import Case, Command


@dataclass(frozen=True)
class Node:
    name: str
    code: str  # The source that computes it from earlier nodes. It is empty for an input.
    values: tuple[str, ...]  # Expressions that can stand for it, from the simplest to the truest.
    has_result: bool = True  # Otherwise `code` is a statement, such as the `def` of a function of this name.
    is_tensor: bool = False
    dynamic: tuple[int, ...] = ()  # The dimensions whose sizes were symbolic.
    gradient: bool = False  # It takes part in the backward pass.
    mutates: bool = False  # It changes a tensor that it reads.
    has_nan: bool = False


@dataclass(frozen=True)
class Graph:
    """A straight-line program, and how it was compiled and used when it failed."""

    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    suspects: tuple[str, ...] = ()  # The nodes that the error points at, or whose values are wrong.
    region: tuple[str, ...] = ()  # The nodes that the compiler was working on together, as when it fused them.
    compiler: Literal["compile", "export", "none"] = "compile"
    options: Mapping[str, str] = field(default_factory=dict)  # The keywords of torch.compile, as source.
    consumer: str = "{}"  # The source of the call that failed on an exported program, which `{}` stands for.
    settings: tuple[str, ...] = ()  # Statements that set the flags which were in force.
    contexts: tuple[str, ...] = ()  # The context managers which were in force.
    symbolic: bool = False  # Some of its sizes were symbolic.
    use: Literal["forward", "backward", "double backward"] = "forward"
    fails_running: bool = False  # It compiles, and fails as it runs, so its values may matter.
    is_wrong: bool = False  # It does not crash, but its results differ from those of eager mode.
    files: Mapping[str, bytes] = field(default_factory=dict)  # Recorded tensors that the nodes' values load.
    calls: int = 1  # It was called so many times, and the last call failed.


@runtime_checkable
class GraphSource(Protocol):
    def graphs(self, case: Case[Any]) -> Iterator[Graph]:
        """The graphs that may be at fault, the likeliest first. Each may cost a run, so take only those needed."""

    def graph_command(self, command: Command) -> Command:
        """The command that runs the script of a graph, in the setting of `command`."""
