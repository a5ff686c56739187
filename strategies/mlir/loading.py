"""Reads an MLIR file, or the MLIR in a log."""

import re

from reducer.contracts import Provenance, ReducerError, Request, clean_log, read_text

from ..text import refuse_if_huge
from . import from_log
from .module import Source

_HOW_TO_DUMP = {
    ".mlir": "run the tool with --mlir-pass-pipeline-crash-reproducer=repro.mlir",
    "triton": "run with TRITON_KERNEL_DUMP=1 TRITON_DUMP_DIR=dump (3.2 and later), or shrink the Python script itself",
}


def _suffix(text: str, given: str, request: Request) -> str:
    """Triton's compiler goes by the suffix, so its IR needs the right one whatever it was saved as."""
    if given in (".ttir", ".ttgir") or request.words or "tt.func" not in text:
        return given
    return ".ttgir" if 'num-warps" =' in text else ".ttir"


def _log(request: Request) -> str:
    refuse_if_huge(request)
    return request.input.read_text(encoding="utf-8-sig", errors="replace")


def from_file(request: Request) -> Source:
    refuse_if_huge(request)
    text = re.sub(r"\x1b\[[\d;]*m", "", read_text(request.input))  # a dump saved from a terminal keeps its colours
    return Source(text, _suffix(text, request.suffix.removesuffix("bc"), request))


def is_log_with_ir(request: Request) -> bool:
    """With a command of the user's own, only a `.log` is taken for one: any other text is itself the input."""
    return (not request.words or request.suffix == ".log") and from_log.holds_ir(
        clean_log(_log(request)).replace("\nE  ", "\n")
    )


def from_crash_log(request: Request) -> tuple[Source, from_log.Extract]:
    log = _log(request)
    extract = from_log.extract(log)
    if not extract:
        raise ReducerError(f"{request.input} holds no IR; {_HOW_TO_DUMP['.mlir']}.")
    suffix = _suffix(extract.text, ".mlir", request)
    how = _HOW_TO_DUMP["triton" if "tt.func" in extract.text else ".mlir"]
    advice = f"The dump in the log is incomplete: it was cut or elided. For a whole one, {how}."
    if extract.whole:
        advice = f"Use the toolchain that wrote the log (--python, --with or a command), or {how}."
    return Source(extract.text, suffix, Provenance(log, advice)), extract
