"""Makes a pass out of two functions on modules."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from reducer.contracts import Case, Constraint, Pace, Pass, Session

from .module import Module

E = TypeVar("E", bound=Hashable)

FINE_UP_TO = 2000  # On a module of more ops, a run is too slow to spend on one operand or number.


def module_pass(
    name: str,
    edits: Callable[[Module], Iterable[E]],
    apply: Callable[[Module, Sequence[E]], Module | None],
    pace: Pace = Pace.HALVE,
    fine: bool = False,
    changes: Constraint = Constraint.NOTHING,
) -> Pass[Module, E]:
    def listed(case: Case[Module], session: Session) -> list[E]:
        return [] if fine and case.program.units > FINE_UP_TO else list(edits(case.program))

    def applied(case: Case[Module], chosen: Sequence[E], session: Session) -> Case[Module] | None:
        module = apply(case.program, chosen)
        return case.with_program(module) if module else None

    return Pass(name, listed, applied, pace, changes=changes)
