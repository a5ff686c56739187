"""Lists the different failures of a text, in order. One failure often speaks several times; it is listed once."""

from dataclasses import replace

from .. import plugins
from ..contracts import Signature, clean_log
from . import aborts, diagnostics, exceptions, stacks, wrappers
from .hit import Hit

AFTERMATH_LINES = 8  # A stack dump this soon after a stated cause is that abort's own.


def failures(text: str, pasted: bool = True) -> list[Signature]:
    text = clean_log(text, pasted)
    hits = [hit for finder in (aborts, exceptions, diagnostics, stacks) for hit in finder.find(text)]
    kept: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: hit.start):
        if not kept or not _belongs_to(hit, kept[-1], text):
            kept.append(hit)
        elif hit.signature.frames and (stated := kept[-1].signature).kind == "assertion" and not stated.frames:
            excerpt = f"{stated.excerpt}\n{hit.signature.excerpt}" if hit.signature.cause else stated.excerpt
            kept[-1] = replace(kept[-1], signature=replace(stated, frames=hit.signature.frames, excerpt=excerpt))
    found = [hit.signature for hit in kept]
    found = [signature for signature in found if not signature.is_bare_signal] or found
    for refine in (wrappers.refine, *(backend.refine for backend in plugins.backends() if backend.refine)):
        found = refine(found, text)
    if not found and (partial := exceptions.cut_off(text)):
        found = [partial]
    distinct: dict[str, Signature] = {}
    for signature in found:
        distinct.setdefault(signature.id, exceptions.placed(signature))
    return list(distinct.values())


def _belongs_to(hit: Hit, earlier: Hit, text: str) -> bool:
    if hit.start < earlier.end:
        return hit.signature.kind != "assertion" or earlier.signature.kind == "assertion"
    aborted = earlier.signature.kind == "assertion" or earlier.signature.excerpt.startswith("terminat")
    dump = hit.signature.kind == "signal" or text.startswith(("PLEASE", "Please", "Stack dump"), hit.start)
    return aborted and dump and text.count("\n", earlier.end, hit.start) <= AFTERMATH_LINES
