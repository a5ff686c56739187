"""The order of the passes."""

from typing import Any

from reducer.contracts import Case, Pass, Session
from reducer.contracts.values import Narrower

from ..flags import FLAGS, VARIABLES
from .attributes import ATTRIBUTES
from .bypass import BYPASS, REWIRE
from .constants import CONSTANTS
from .dimensions import DIMENSIONS
from .external import EMBED, PACK
from .functions import FUNCTIONS, inline, list_functions
from .guess import GUESS
from .lift import LIFT, LIFT_LARGE
from .model import Model
from .names import shortened
from .nested import NESTED
from .nodes import FREEZE, NODES
from .outputs import OUTPUTS
from .symbols import SYMBOLS
from .tidy import TIDY
from .values import VALUES, private
from .weights import WEIGHTS

STRUCTURE = (SYMBOLS, GUESS, CONSTANTS, LIFT_LARGE, NODES, LIFT, FUNCTIONS, NESTED, BYPASS, REWIRE, OUTPUTS, FREEZE)
PASSES: tuple[Pass[Any, Any], ...] = (*STRUCTURE, DIMENSIONS, EMBED, ATTRIBUTES, WEIGHTS, *VALUES, TIDY, PACK)
NAMED = 8  # tensors to name in a note


def shrink(session: Session) -> None:
    best: Case[Model] = session.best
    if isinstance(session.oracle, Narrower) and (command := session.oracle.narrowed(best)):
        session.attempt("driver", Case(best.program, command))
    if functions := list_functions(session.best, session):  # this may add nodes, so no search would try it
        session.attempt("functions", inline(session.best, functions, session))
    session.search([*PASSES, FLAGS, VARIABLES])
    # Edits are known by names, so renaming inside the search would have every refused one tried again.
    for ports in (True, False):
        if session.attempt("names", session.best.with_program(shortened(session.best.program, ports))):
            break
    if names := private(session.best.program):
        listed = ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED} more" if len(names) > NAMED else "")
        session.note(
            f"The reproducer still holds values from your model or data, in {listed}; look before you share it."
        )
