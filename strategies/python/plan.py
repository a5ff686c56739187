"""The order of work: one traced run to get to the failing call in one file, then passes from coarse to fine."""

import ast
import sys
from dataclasses import replace
from typing import Any

from reducer.contracts import Case, Constraint, Pass, Session
from reducer.contracts.graphs import GraphSource
from reducer.contracts.tracing import Tracer

from ..common import flags
from .comparisons import keeping_the_comparison
from .openings import go_direct
from .passes import (
    aliases,
    arguments,
    block_pointers,
    blocks,
    classes,
    compiled_ops,
    constants,
    helpers,
    imports,
    literals,
    numbers,
    operands,
    placeholders,
    products,
    slices,
    statements,
    temporaries,
    unused,
)
from .passes.captured import shrink_graph
from .passes.failing_lines import cut_to_failing_lines
from .passes.observed import never_ran, recorded_values
from .project import FILES, Project
from .protection import fails_in_compiler, is_careful
from .script import Script

# Those that keep the program's meaning, or nearly, come first: they hold in bulk and uncover work for the others.
PASSES: tuple[Pass[Any, Any], ...] = (
    unused.UNUSED,
    unused.TRIMMINGS,
    literals.ITEMS,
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
    products.PRODUCTS,
    block_pointers.BLOCK_POINTERS,
    aliases.LOOKALIKES,
    placeholders.VARIABLES,
    operands.OPERANDS,
    blocks.ALTERNATIVES,
    blocks.HEADS,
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
    literals.STRINGS,
)
# A kernel that really runs would print from every thread, and would race if its threads shared an address.
_ONLY_FOR_COMPILERS = (
    *(slices.SLICES, slices.STORES, products.PRODUCTS, block_pointers.BLOCK_POINTERS),
    *(aliases.TWINS, aliases.LOOKALIKES),
)


def shrink(session: Session) -> None:
    start, tracer = session.best, session.oracle if isinstance(session.oracle, Tracer) else None
    first: list[Pass[Any, Any]] = []
    if tracer and not shrink_graph(session):
        trace = tracer.trace(start)
        go_direct(session, tracer, trace)
        if isinstance(tracer, GraphSource) and not session.signature.is_weak:
            cut_to_failing_lines(session)
        if isinstance(script := session.best.program, Script) and session.seconds_left() > 0:
            trace = trace if session.best is start else tracer.trace(session.best)
            first = [never_ran(script, trace), recorded_values(trace)]
    if isinstance(session.best.program, Project):
        session.note("The failure does not show in one file, so the result is a smaller folder.")
        first = [FILES]
    session.search(_suiting(session, [*first, *map(keeping_the_comparison, PASSES)]))
    script = session.best.program
    if isinstance(script, Script) and session.seconds_left() > 0 and (tidy := Script.of(script.tree)):
        session.attempt("comments", session.best.with_program(tidy))  # Any edit would have done this, had one held.
    _no_larger(session, start)
    session.search([flags.FLAGS])


def _suiting(session: Session, passes: list[Pass[Any, Any]]) -> list[Pass[Any, Any]]:
    if is_careful(session):
        session.note("Almost any broken program could fail in this way, so code was only removed and never changed.")
    elif fails_in_compiler(session):
        passes = [replace(step, changes=Constraint.NOTHING) for step in passes]
    runs = isinstance(session.oracle, Tracer) and session.oracle.protected()
    unsafe = {step.name for step in _ONLY_FOR_COMPILERS} if runs else set()
    return [step for step in passes if step.name not in unsafe]


def _no_larger(session: Session, start: Case[Any]) -> None:
    """Formatting can add more bytes than a short search took away. The result is then printed tightly, or given up."""
    result, most = session.best.program, start.program.stats.bytes
    if not (isinstance(result, Script) and isinstance(start.program, Script)) or result.stats.bytes <= most:
        return
    # The code of a library and the data that a script reads are a part of its size too.
    if not _packages(start.program) - _packages(result) and session.best.command.size >= start.command.size:
        tight = Script(ast.unparse(result.tree).replace("\n\n", "\n") + "\n")
        if tight.stats.bytes > most or not session.attempt("layout", session.best.with_program(tight)):
            session.attempt("layout", start)


def _packages(script: Script) -> set[str]:
    names = (script.index.qualified(alias).partition(".")[0] for alias in script.index.every(ast.alias))
    return set(names) - sys.stdlib_module_names
