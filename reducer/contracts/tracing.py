"""What a strategy for Python may learn from one watched run. File names are those of `Program.files`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from .case import Case, Command

Part = Literal["inputs", "masks", "kernels", "seeds", "tolerances"]


@dataclass(frozen=True)
class Call:
    """A call that was under way at the failure, written out with the values that it had."""

    file: str  # It is empty where `code` is a whole script.
    code: str  # These statements make the call when they follow the file's definitions.
    line: int = 0  # The file's own top level had got to this line, or had ended if it is 0.
    kernel: str = ""  # `code` calls this function past its wrappers, such as an autotuner.
    origin: str = ""  # The installed module that `code` was lifted out of, in words.


@dataclass(frozen=True)
class Trace:
    calls: tuple[Call, ...] = ()  # The innermost call comes first.
    lines: Mapping[str, frozenset[int]] = field(default_factory=dict)  # These are the lines that ran in each file.
    values: Mapping[tuple[str, str], str] = field(default_factory=dict)  # (function, `a.b.c`) -> its only value


@runtime_checkable
class Tracer(Protocol):
    def trace(self, case: Case[Any]) -> Trace: ...

    def settle(self, case: Case[Any], call: Call | None) -> None:
        """The search goes on from this case, which was made of that call if there is one."""

    def script_command(self, command: Command) -> Command:
        """The command that runs `{}` as a plain script, in the setting of `command`."""

    def fails_in_compiler(self) -> bool:
        """Whether the failure comes while a compiler reads the program, so that no value of the program matters."""

    def protected(self) -> frozenset[Part]:
        """What no edit may touch, because a wrong edit there would fail alike and nothing would tell."""
