"""The order of work: one traced run to get to the failing call in one file, then passes from coarse to fine."""

from typing import Any

from reducer.contracts import Pass, Session
from reducer.contracts.tracing import Tracer

from ..common import flags
from .comparisons import keeping_the_comparison
from .openings import go_direct
from .passes import (
    aliases,
    arguments,
    blocks,
    classes,
    compiled_ops,
    constants,
    helpers,
    imports,
    numbers,
    operands,
    placeholders,
    slices,
    statements,
    temporaries,
    unused,
)
from .passes.captured import shrink_graph
from .passes.observed import never_ran, recorded_values
from .project import FILES, Project
from .script import Script

# Those that keep the program's meaning, or nearly, come first: they hold in bulk and uncover work for the others.
PASSES: tuple[Pass[Any, Any], ...] = (
    unused.UNUSED,
    unused.TRIMMINGS,
    constants.CONSTANTS,
    constants.UNPACKINGS,
    classes.CLASSES,
    slices.SLICES,
    placeholders.POSITIONS,
    arguments.OPTIONS,
    aliases.TWINS,
    statements.STATEMENTS,
    blocks.BODIES,
    slices.STORES,
    helpers.FIXTURES,
    helpers.HELPERS,
    compiled_ops.COMPILED_OPS,
    aliases.LOOKALIKES,
    placeholders.VARIABLES,
    operands.OPERANDS,
    blocks.ALTERNATIVES,
    statements.DECORATORS,
    statements.LONE_STATEMENTS,
    temporaries.TEMPORARIES,
    arguments.ARGUMENTS,
    placeholders.EXPRESSIONS,
    statements.RESULTS,
    aliases.REPEATS,
    imports.IMPORTS,
    arguments.BY_POSITION,
    numbers.NUMBERS,
)


def shrink(session: Session) -> None:
    tracer = session.oracle if isinstance(session.oracle, Tracer) else None
    first: list[Pass[Any, Any]] = []
    if tracer and not shrink_graph(session):
        start = session.best
        trace = tracer.trace(start)
        go_direct(session, tracer, trace)
        if isinstance(script := session.best.program, Script) and session.seconds_left() > 0:
            trace = trace if session.best is start else tracer.trace(session.best)
            first = [never_ran(script, trace), recorded_values(trace)]
    if isinstance(session.best.program, Project):
        session.note("The failure does not show in one file, so the result is a smaller folder.")
        first = [FILES]
    # A kernel that really runs would print from every thread.
    printing = (slices.SLICES, slices.STORES) if tracer and tracer.protected() else ()
    session.search([*first, *(keeping_the_comparison(step) for step in PASSES if step not in printing)])
    script = session.best.program
    if isinstance(script, Script) and (tidy := Script.of(script.tree)) and tidy.text != script.text:
        session.attempt("comments", session.best.with_program(tidy))  # no edit protected, and each would have done this
    session.search([flags.FLAGS, flags.VARIABLES])  # last, since each other environment starts a fork server
