"""What a strategy for Python may learn from a watched run. File names are those of `Program.files`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from .case import Case, Command
from .graphs import Graph
from .plan import Plan

Part = Literal["inputs", "masks", "kernels", "seeds", "tolerances"]


@dataclass(frozen=True, kw_only=True)
class ScriptFacts:
    """The facts of a plan for a Python program."""

    fails_in_compiler: bool = False  # A compiler fails as it reads the program, so no value of the program matters.
    protected: frozenset[Part] = frozenset()  # A wrong edit of these would fail alike, and nothing would tell.
    graph: Graph | None = None  # The compiler captured this graph, and failed on it.


@dataclass(frozen=True)
class Call:
    """A call that was under way at the failure, written out with the values that it had."""

    file: str
    code: str  # These statements make the call when they follow the file's definitions.
    line: int = 0  # The file's own top level had got to this line, or had ended if it is 0.


@dataclass(frozen=True)
class Trace:
    calls: tuple[Call, ...] = ()  # The innermost call comes first.
    lines: Mapping[str, frozenset[int]] = field(default_factory=dict)  # These are the lines that ran in each file.
    values: Mapping[tuple[str, str], str] = field(default_factory=dict)  # (function, `a.b.c`) -> its only value


@runtime_checkable
class Tracer(Protocol):
    def trace(self, case: Case[Any], plan: Plan[Any]) -> Trace: ...

    def settle(self, case: Case[Any], plan: Plan[Any]) -> Plan[Any]:
        """The plan for a search that goes on from this case, which gets to the failure by a shorter way."""

    def script_command(self, command: Command) -> Command:
        """The command that runs `{}` as a plain script, in the setting of `command`."""
