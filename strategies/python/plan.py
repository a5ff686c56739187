"""The order of work: one traced run to get to the failing call in one file, then passes from coarse to fine."""

import ast
from collections.abc import Iterator
from typing import Any

from reducer.contracts import Case, Pass, Session
from reducer.contracts.tracing import Trace, Tracer

from .. import flags
from . import (
    aliases,
    arguments,
    blocks,
    classes,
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
from .captured import shrink_graph
from .direct import calling
from .flatten import flatten
from .observed import never_ran, recorded_values
from .project import FILES, Project
from .rewrites import pruned
from .script import Script

MOST_CALLS = 8  # of the recorded stack. Further out, a call saves little that deleting statements would not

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
    helpers.HELPERS,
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
    if tracer:
        trace = tracer.trace(session.best)
        moved = _go_direct(session, tracer, trace)
        if isinstance(script := session.best.program, Script):
            trace = tracer.trace(session.best) if moved else trace
            first = [never_ran(script, trace), recorded_values(trace)]
    if isinstance(session.best.program, Project):
        session.note("The failure does not show in one file, so the result is a smaller folder.")
        first = [FILES]
    session.search([*first, *PASSES])
    if (
        isinstance(script := session.best.program, Script)
        and (tidy := Script.of(script.tree))
        and tidy.text != script.text
    ):
        session.attempt("comments", session.best.with_program(tidy))  # no edit held, and each would have done this
    session.search([flags.FLAGS, flags.VARIABLES])  # last, since each other environment starts a fork server


def _go_direct(session: Session, tracer: Tracer, trace: Trace) -> bool:
    case = session.best
    like = Case(case.program, tracer.script_command(case.command))
    if session.request.options.keep_command and like.command != case.command:
        return False
    if trace.graph and shrink_graph(session, trace.graph, like):
        return True
    tried = set()
    for name, tree in _single_files(case, trace):
        script = Script.of(tree)
        if (
            not script
            or script.text in tried
            or (isinstance(case.program, Script) and script.size >= case.program.size)
        ):
            continue
        tried.add(script.text)
        if session.attempt(name, like.with_program(script)):
            return True
    return False


def _single_files(case: Case[Any], trace: Trace) -> Iterator[tuple[str, ast.Module]]:
    program = case.program
    scripts = program.scripts if isinstance(program, Project) else {program.name: program}
    calls = [call for call in trace.calls if call.file in scripts]
    calls = calls[: MOST_CALLS - 1] + calls[MOST_CALLS - 1 :][-1:]

    def joined(entry: str, tree: ast.Module) -> ast.Module:
        if not isinstance(program, Project):
            return tree
        return flatten({**scripts, entry: Script(ast.unparse(tree))}, entry)

    for call, with_history in [(call, False) for call in calls] + [(call, True) for call in calls[:1] + calls[1:][-1:]]:
        tree = joined(call.file, calling(scripts[call.file].tree, call, with_history))
        index = pruned(tree, ())
        if with_history or not index.unbound - scripts[call.file].index.unbound:
            yield "direct call", tree if with_history else index.tree
    if isinstance(program, Project):
        entries = (word.replace("{}", program.name) for word in case.command.words)
        yield from (("one file", joined(entry, scripts[entry].tree)) for entry in entries if entry in scripts)
