"""The course of an MLIR shrink: into the generic form, which spells out types; edit; back again; polish."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any

from reducer.contracts import Case, Form, Pass, Printer, ReducerError, Session
from reducer.contracts.values import Narrower

from .. import text
from ..common.flags import FLAGS, REPORTING_FLAGS
from .dialects import HLO_SUFFIX
from .guilty import Guilty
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
from .passes.inline import INLINE
from .passes.weights import WEIGHTS, large_literals

_LOCATION = re.compile(r":[1-9]\d*:\d+")
# Coarse to fine. The command comes after the first cuts, when its runs have become cheap.
COARSE = (
    drop_symbols.CALLERS,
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
    INLINE,
    signatures.RESULTS,
    drop_ops.OPS_FOR_ARGUMENTS,
    BYPASS,
    drop_symbols.BODIES,
    drop_operands.OPERANDS,
    signatures.ARGUMENTS,
    drop_ops.OPS_FOR_VALUES,
    pipeline.OPTIONS,
    shapes.TYPES,
    shapes.NUMBERS,
    shapes.CONSTANTS,
)
POLISH = (
    polish.EXTRAS,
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
        _cut_text(session)
    if session.best.digest not in printed:
        printed[session.best.digest] = _reprinted(session.best, session.oracle, "explicit")
    start, guess = _parsed(session, printed.pop(session.best.digest)), guess_once()
    if not (start and _enter_generic_form(session, start, guess)):
        if isinstance(session.best.program, Bytecode):
            raise ReducerError("The tool cannot print this bytecode as text that fails alike; give a .mlir file.")
        if not _parse_as_given(session):
            session.note("The input does not parse as MLIR, so it is shrunk as plain text.")
            session.search(text.PASSES)
            return
    guilty = Guilty(session, session.best.program)
    session.require(guilty.is_still_blamed)
    flags = REPORTING_FLAGS if session.careful else FLAGS
    session.search(guilty.sparing([guess, *COARSE, pipeline.failing_step_once(), *FINE, flags]))
    session.require(None)
    module: Module = session.best.program
    readable = _reprinted(session.best, session.oracle, "readable")
    if not (readable and session.attempt("custom form", session.best.with_program(Source(readable, module.suffix)))):
        session.attempt("custom form", session.best.with_program(module.as_source()))
    attributes = polish.INERT_ATTRIBUTES if session.careful else polish.ATTRIBUTES
    session.search([attributes, *POLISH])
    _narrow(session)


def _cut_text(session: Session) -> None:
    """Make the cuts that need no parsing, since printing and parsing a huge module take longer than a run."""
    session.search([polish.CHUNKS, WEIGHTS])
    if passes := outline.passes(session.best.program):
        session.require(outline.blames_the_same_lines(session))
        session.search(passes)
        session.require(None)
    _narrow(session)


def _narrow(session: Session) -> None:
    if isinstance(session.oracle, Narrower) and (command := session.oracle.narrowed(session.best)):
        session.attempt("pipeline", Case(session.best.program, command))


def _enter_generic_form(session: Session, start: Case[Module], guess: Pass[Module, Any]) -> bool:
    """Going straight to a first gain saves a run of the whole input, unless only that run can locate the error."""
    guilty = Guilty(session, start.program)
    session.require(guilty.is_still_blamed)
    lost = session.signature.kind == "diagnostic" and not guilty.op and _LOCATION.search(session.signature.excerpt)
    gained = not lost and session.probe(guilty.sparing([guess, *COARSE]), start)
    session.require(None)
    return gained or session.attempt("generic form", start)


def _reprinted(case: Case[Any], oracle: object, form: Form) -> str | None:
    printed = oracle.reprint(case, form) if isinstance(oracle, Printer) else None
    return printed and without_locations(printed).rstrip() + "\n"


def _parsed(session: Session, source: str | None) -> Case[Any] | None:
    suffix, runs = getattr(session.best.program, "suffix", ".mlir"), session.signature.kind == "mismatch"
    suffix = ".mlir" if suffix == HLO_SUFFIX else suffix
    try:
        return session.best.with_program(replace(parse(source, suffix), runs=runs)) if source else None
    except Unparsable:
        return None


def _parse_as_given(session: Session) -> bool:
    """For a tool that prints no generic form, or a crash that needs what printing loses, such as locations."""
    source = session.best.program.text
    return any(session.attempt("parse", _parsed(session, each)) for each in (without_locations(source), source))
