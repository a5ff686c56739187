"""Reads an MLIR file, or the MLIR in a log."""

import re

from reducer.contracts import Provenance, ReducerError, Request, clean_log, read_text

from ..text import BYTE_ORDER_MARK, refuse_if_huge
from . import dialects, from_log
from .module import Source


def _suffix(text: str, given: str, request: Request) -> str:
    return given if given != ".mlir" or request.words else dialects.own_suffix(text) or given


def _log(request: Request) -> str:
    refuse_if_huge(request)
    return request.input.read_text(encoding="utf-8-sig", errors="replace")


def from_file(request: Request) -> Source:
    refuse_if_huge(request)
    # A dump that was saved from a terminal keeps its colour codes.
    text = re.sub(r"\x1b\[[\d;]*m", "", read_text(request.input, exact=True).removeprefix(BYTE_ORDER_MARK))
    return Source(text, _suffix(text, request.suffix.removesuffix("bc"), request))


def is_log_with_ir(request: Request) -> bool:
    """With a command of the user's own, only a `.log` is taken for one: any other text is itself the input."""
    return (not request.words or request.suffix == ".log") and from_log.holds_ir(
        clean_log(_log(request)).replace("\nE  ", "\n")
    )


def from_crash_log(request: Request) -> Source:
    log = _log(request)
    extract = from_log.extract(log)
    if not extract:
        raise ReducerError(f"{request.input} holds no IR; {dialects.how_to_dump(log)}.")
    suffix = _suffix(extract.text, ".mlir", request)
    how = dialects.how_to_dump(extract.text)
    advice = f"The dump in the log is incomplete: it was cut or elided. For a whole one, {how}."
    if extract.whole:
        advice = f"Use the toolchain that wrote the log (--python, --with or a command), or {how}."
    return Source(extract.text, suffix, Provenance(log, advice, extract.heading))
