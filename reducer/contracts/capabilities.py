"""What a strategy may ask of a toolchain. An oracle offers a capability by having its methods."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, runtime_checkable

from .case import Case, Command

Form = Literal["explicit", "readable"]


@runtime_checkable
class Printer(Protocol):
    def reprint(self, case: Case[Any], form: Form) -> str | None:
        """The program as the tool prints it: with everything spelt out, or as people write it. None if it cannot."""


@runtime_checkable
class Pipeline(Protocol):
    """A command that is a sequence of steps, each of which turns a program into another of its kind."""

    def steps(self, command: Command) -> Sequence[str]: ...

    def keeping(self, command: Command, steps: Sequence[int]) -> Command:
        """The command with only the steps at these positions."""

    def advance(self, case: Case[Any], count: int, form: Form) -> str | None:
        """The program after the first `count` steps, or None if they fail."""


@runtime_checkable
class Announcer(Protocol):
    """A pipeline that can say each step's name as it begins."""

    def last_begun(self, case: Case[Any]) -> Sequence[int]:
        """The positions of the step that was at work when the command failed: several, where they share a name."""
