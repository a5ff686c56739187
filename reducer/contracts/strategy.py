"""A strategy reads one kind of program and says which passes shrink it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from .case import Case, Program
from .options import PARTICULAR, Request
from .passes import Pass
from .plan import Constraint, Plan
from .signature import Signature

# A candidate that fails alike must also pass this test, which gets it and its output.
Requirement = Callable[[Case[Any], str], bool]


@dataclass(frozen=True)
class Variant:
    """A neighbour of the result, one change away."""

    change: str  # It reads like "dimension 4 -> 8".
    case: Case[Any]


@dataclass(frozen=True)
class Provenance:
    """A program that was taken out of a log must fail as that log says."""

    log: str
    advice: str  # The user is told this if it does not.
    heading: str = ""  # The line of the log that stands before the program.


class Session(Protocol):
    """A strategy's view of one shrink."""

    @property
    def request(self) -> Request: ...

    @property
    def oracle(self) -> object:
        """Test it against a capability with `isinstance`."""

    @property
    def plan(self) -> Plan[Any]: ...

    @property
    def signature(self) -> Signature: ...

    @property
    def best(self) -> Case[Any]:
        """The smallest case so far that fails alike."""

    @property
    def output(self) -> str:
        """What `best` printed: the place to look for a location."""

    @property
    def constraints(self) -> Constraint:
        """What no edit may change: the plan's, and more where the evidence is weak and no control is specific."""

    @property
    def careful(self) -> bool:
        """Whether the meaning must stay, so that edits may only remove code."""

    def replan(self, plan: Plan[Any]) -> None:
        """Go on under a plan that the back end has made for the best case. The target stays."""

    def holds(self, name: str, case: Case[Any]) -> bool:
        """Whether `case` fails alike. It does not become the best."""

    def seconds_left(self) -> float:
        """What the budget leaves for the search."""

    def attempt(self, name: str, case: Case[Any] | None) -> bool:
        """Make `case` the best, whatever its size or type, if it fails alike. Still works once the budget is spent."""

    def search(self, passes: Sequence[Pass[Any, Any]], required: Requirement | None = None) -> None:
        """Shrink `best` until no edit of these passes holds. List them coarse to fine; those that pay move up."""

    def probe(self, passes: Sequence[Pass[Any, Any]], start: Case[Any], required: Requirement | None = None) -> bool:
        """Search up to a first gain, from `start`, which is taken to fail alike without a run. Whether there was one.

        It saves a run on the whole input where `start` is only that input in another form.
        """

    def note(self, sentence: str) -> None:
        """Tell the user, now and in the report."""

    def left_out(self, name: str, why: str) -> None:
        """Say that this pass could not run, so that the result is not called minimal."""


class Strategy(ABC):
    flags: ClassVar[tuple[str, ...]] = PARTICULAR  # The particular options that it honours.

    @abstractmethod
    def claims(self, request: Request) -> int:
        """How well it knows this input: 0 not at all, 1 as any text, 10 by its type. The highest reads it."""

    @abstractmethod
    def load(self, request: Request) -> Program:
        """Read `request.input`, or raise ReducerError. Also reads back a bundle's own `repro.*`."""

    @abstractmethod
    def shrink(self, session: Session) -> None: ...

    def prepare(self, case: Case[Any], oracle: object) -> None:  # noqa: B027
        """Do, while the input has its first run, what `shrink` will need whatever that run says."""

    def empty(self, program: Program) -> Program | None:
        """A program of this kind with nothing in it. A failure that it shows too is not the input's."""
        return None

    def provenance(self, program: Program) -> Provenance | None:
        return None

    def companions(self, case: Case[Any]) -> Mapping[str, bytes]:
        """Further files for the finished bundle, which no run needs."""
        return {}

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        """Neighbours of the result for `reducer explain`, the most telling first."""
        return ()
