"""Capabilities for programs whose failure may depend on the data that flows through them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from .case import Case, Command, Files
from .jobs import Runner, Warm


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
class StageRunner(Protocol):
    own_warm: Warm  # The server under which the format's own library runs.

    def run_stages(self, command: Command, stages: Sequence[Stage], feeds: bytes, files: Files) -> StageResults:
        """Run the stages in order, unoptimised, until one fails. `feeds` is an `.npz`; `files` lie beside them."""


@runtime_checkable
class Feeder(Protocol):
    def feeds(self, case: Case[Any]) -> Mapping[str, Any]:
        """The array that each input of the program gets in a run, as far as that is known."""

    def feeds_by_itself(self, command: Command) -> bool:
        """Whether the command is a driver of ours, which feeds any program whatever its inputs are called."""


@runtime_checkable
class Narrower(Protocol):
    def narrowed(self, case: Case[Any]) -> Command | None:
        """A command that does only what the failure seems to need, where the first one did more."""


@runtime_checkable
class Sandbox(Protocol):
    """Every oracle lends this, for a format's own library where that may crash on a broken program."""

    run: Runner
