"""The course of an MLIR shrink: into the generic form, which spells out types; edit; back again; polish."""

from itertools import chain
from typing import Any

from reducer.contracts import Case, Form, Printer, ReducerError, Session
from reducer.contracts.values import Narrower

from .. import text
from ..common.flags import FLAGS, VARIABLES
from .locations import without_locations
from .module import Bytecode, Module, Source
from .parser import Unparsable, parse
from .passes import (
    branches,
    custom_blocks,
    drop_operands,
    drop_ops,
    drop_symbols,
    hoist,
    names,
    outline,
    pipeline,
    polish,
    shapes,
    signatures,
)
from .passes.bypass import BYPASS
from .passes.drop_blocks import BLOCKS
from .passes.guess import guess_once
from .passes.weights import WEIGHTS, large_literals

# Coarse to fine. The command comes after the first cuts, when its runs have become cheap.
COARSE = (
    drop_symbols.FUNCTIONS,
    BLOCKS,
    custom_blocks.STRAIGHTEN,
    custom_blocks.ARGUMENTS,
    custom_blocks.BLOCKS,
    drop_ops.OPS,
)
FINE = (
    drop_symbols.DECLARATIONS,
    signatures.UNUSED_ARGUMENTS,
    pipeline.STEPS,
    pipeline.PREFIX,
    drop_ops.NESTED_OPS,
    branches.MERGE,
    branches.BRANCHES,
    branches.BLOCK_ARGUMENTS,
    drop_operands.YIELDS,
    hoist.HOIST,
    hoist.HOIST_ALIVE,
    hoist.REGIONS,
    signatures.RESULTS,
    drop_ops.OPS_FOR_ARGUMENTS,
    BYPASS,
    drop_symbols.BODIES,
    drop_operands.OPERANDS,
    signatures.ARGUMENTS,
    drop_ops.OPS_FOR_VALUES,
    FLAGS,
    pipeline.OPTIONS,
    VARIABLES,
    shapes.TYPES,
    shapes.NUMBERS,
    shapes.CONSTANTS,
)
POLISH = (
    polish.EXTRAS,
    polish.ATTRIBUTES,
    polish.WRAPPER,
    polish.KEYWORDS,
    polish.LITERALS,
    names.NAMES,
    names.ALIASES,
)


def printed_ahead(case: Case[Any], oracle: object) -> dict[str, str | None]:
    """The input's generic form, unless its text is likely to be cut before that is needed."""
    source = case.program
    if isinstance(source, Source):
        cuts = chain(polish.chunks(source.text), large_literals(source.text))
        if next(cuts, None) or outline.census(source):
            return {}
    return {case.digest: _reprinted(case, oracle, "explicit")}


def shrink(session: Session, printed: dict[str, str | None]) -> None:
    if isinstance(session.best.program, Source):
        session.search([polish.CHUNKS, WEIGHTS, *outline.passes(session.best.program)])
        if isinstance(session.oracle, Narrower) and (command := session.oracle.narrowed(session.best)):
            session.attempt("pipeline", Case(session.best.program, command))
    if session.best.digest not in printed:
        printed[session.best.digest] = _reprinted(session.best, session.oracle, "explicit")
    start, guess = _parsed(session, printed.pop(session.best.digest)), guess_once()
    generic = start and (session.probe([guess, *COARSE], start) or session.attempt("generic form", start))
    if not generic and isinstance(session.best.program, Bytecode):
        raise ReducerError("The command's tool cannot print this bytecode as text that fails alike; give a .mlir file.")
    if not generic and not _parse_as_given(session):
        session.note("The input does not parse as MLIR, so it is shrunk as plain text.")
        session.search(text.PASSES)
        return
    session.search([guess, *COARSE, pipeline.failing_step_once(), *FINE])
    module: Module = session.best.program
    readable = _reprinted(session.best, session.oracle, "readable")
    if not (readable and session.attempt("custom form", session.best.with_program(Source(readable, module.suffix)))):
        session.attempt("custom form", session.best.with_program(module.as_source()))
    session.search(POLISH)


def _reprinted(case: Case[Any], oracle: object, form: Form) -> str | None:
    printed = oracle.reprint(case, form) if isinstance(oracle, Printer) else None
    return printed and without_locations(printed).rstrip() + "\n"


def _parsed(session: Session, source: str | None) -> Case[Any] | None:
    suffix = getattr(session.best.program, "suffix", ".mlir")
    try:
        return session.best.with_program(parse(source, suffix)) if source else None
    except Unparsable:
        return None


def _parse_as_given(session: Session) -> bool:
    """For a tool that prints no generic form, or a crash that needs what printing loses, such as locations."""
    source = session.best.program.text
    return any(session.attempt("parse", _parsed(session, each)) for each in (without_locations(source), source))
