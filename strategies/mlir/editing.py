"""Makes a pass out of two functions on modules."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from reducer.contracts import Case, Constraint, Pace, Pass, Session

from .module import Module

E = TypeVar("E", bound=Hashable)

FINE_UP_TO = 2000  # On a module of more ops, a run is too dear to spend on one operand or number.


def once(edits: Callable[[Case[Module], Session], Sequence[E]]) -> Callable[[Case[Module], Session], Sequence[E]]:
    """For guesses from what a run says. That does not change as the module shrinks, so they are worth one sweep."""
    fresh = iter([edits])
    return lambda case, session: [edit for find in fresh for edit in find(case, session)]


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
