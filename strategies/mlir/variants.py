"""Neighbours of a result, for `reducer explain`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from reducer.contracts import Case, Variant

from ..text.splicing import spliced, splices
from .module import Source
from .passes import polish

_SHAPE = re.compile(r"(?<=<)(?:\d+x)+")
_OTHER_TYPE = {
    "f32": "f16",
    "f16": "f32",
    "bf16": "f32",
    "f64": "f32",
    "i64": "i32",
    "i32": "i64",
    "i8": "i32",
    "i1": "i32",
}


def variants(case: Case[Source]) -> Iterator[Variant]:
    text = case.program.text

    def variant(change: str, content: str) -> Variant:
        return Variant(change, case.with_program(replace(case.program, content=content)))

    for size in sorted({size for shape in _SHAPE.findall(text) for size in shape[:-1].split("x")}, key=int):
        doubled = re.sub(rf"(?<=[<x]){size}(?=x)|(?<=end = ){size}\b", str(2 * int(size)), text)
        pairs = zip(_SHAPE.findall(text), _SHAPE.findall(doubled), strict=True)
        old, new = next(pair for pair in pairs if pair[0] != pair[1])
        yield variant(f"shape {old[:-1]} -> {new[:-1]}", doubled)
    for old, new in _OTHER_TYPE.items():
        changed = re.sub(rf"(?<![\w%@#])(?<!\d : )((?:[\d?]+x)*){old}\b", rf"\g<1>{new}", text)
        if changed != text:
            yield variant(f"type {old} -> {new}", changed)
    for edit in splices(text, polish.attributes(text)):
        yield variant(f"without {text[edit.start : edit.end].strip(', ')[:80]}", spliced(text, [edit]))
    for hit in re.finditer(r"([\w.-]+)\"? = (true|false)\b", text):
        flipped = "false" if hit[2] == "true" else "true"
        yield variant(f"{hit[1]} = {flipped}", text[: hit.start(2)] + flipped + text[hit.end(2) :])
