"""The capability to evaluate programs whose failure may depend on the data that flows through them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from .case import Case, Command, Files
from .jobs import Warm
from .plan import Plan


@dataclass(frozen=True)
class Tensor:
    dtype: str  # The element type, as NumPy spells it.
    shape: tuple[int, ...]
    data: memoryview | None  # It is None where it is too large to bring back.


@dataclass(frozen=True)
class Stage:
    """A piece of a program that runs alone, given the values that it reads."""

    program: bytes
    reads: tuple[str, ...]
    writes: tuple[str, ...]


@dataclass(frozen=True)
class StageResults:
    tensors: Mapping[str, Tensor]
    completed: int  # This many stages ran to their end.


@runtime_checkable
class Evaluator(Protocol):
    own_warm: Warm  # The server under which the format's own library runs.

    def feeds(self, case: Case[Any], plan: Plan[Any]) -> Mapping[str, Any]:
        """The array that each input of the program gets in a run, as far as that is known."""

    def feeds_by_itself(self, command: Command) -> bool:
        """Whether the command is a driver of ours, which feeds any program whatever its inputs are called."""

    def run_stages(self, command: Command, stages: Sequence[Stage], feeds: bytes, files: Files) -> StageResults:
        """Run the stages in order, unoptimised, until one fails. `feeds` is an `.npz`; `files` lie beside them."""

    def sharpened(self, small: Case[Any], plan: Plan[Any]) -> Plan[Any]:
        """The plan with controls that take too many runs to be sought on the input."""
