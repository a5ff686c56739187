"""The capability to watch a script build a graph, so that the graph can be shrunk instead of the script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from .case import Case


@dataclass(frozen=True)
class BuilderCall:
    """One call of the toolchain's interface. Its values are JSON, in which an array is a tuple and these are special:

    `{"list": [...]}`, `{"dtype": name}`, `{"tensor": id, "shape": [...], "dtype": name}`, `{"graph": id}`,
    `{"inner": id}` for the native object inside a graph, and `{"opaque": type}` for what cannot be written down.
    """

    name: str
    receiver: int | None  # It is a method of this graph, or a function if this is None.
    arguments: Mapping[str, Any]  # They are in order, without those at their defaults.
    returned: bool
    result: Any = None


@runtime_checkable
class Recorder(Protocol):
    def record(self, case: Case[Any]) -> Sequence[BuilderCall]:
        """The script's own calls in order, and any made for it that were under way when it ended."""
