"""A pass lists edits as data and applies any subset of them. It knows nothing of the search.

The contract that every pass keeps:

- `edits` is deterministic. Each edit is hashable, and an equal edit on a later program means the same change: the
  engine does not retry a refused edit until its closing rounds.
- `apply` gets a subset of the listed edits, in their order, and the case that they were listed on. It returns a
  well-formed case, or None where it cannot make one. None, or a case that is no smaller, costs no run.
- Both may be called on a case that has not run yet, so `session.output` can be that of a larger one.
- An exception switches the pass off and is reported; the search goes on.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Generic, TypeVar

from .case import Case, Program
from .plan import Constraint

if TYPE_CHECKING:
    from .strategy import Session

P = TypeVar("P", bound=Program)
E = TypeVar("E", bound=Hashable)


class Pace(Enum):
    HALVE = auto()  # Most edits are likely to hold: try all at once, then halves.
    EACH = auto()  # Most are likely to be refused: try them one by one, keeping those that hold.
    CHOOSE = auto()  # They are alternatives: `apply` gets one, and the first that holds ends the sweep.


@dataclass(frozen=True)
class Pass(Generic[P, E]):
    name: str
    edits: Callable[[Case[P], "Session"], Sequence[E]]
    apply: Callable[[Case[P], Sequence[E], "Session"], Case[P] | None]
    pace: Pace = Pace.HALVE
    shortcut: bool = False  # Other passes reach the same end, so the closing rounds leave it out.
    costly: bool = False  # It asks the toolchain, so the engine never runs it ahead of need.
    changes: Constraint = Constraint.NOTHING  # A session leaves it out where any of this must stay.
