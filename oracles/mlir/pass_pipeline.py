"""The passes on an `mlir-opt` command line, as flags or nested in `--pass-pipeline`, seen as one flat list."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from reducer.contracts import INPUT

Nested = tuple[tuple[str, ...], str]  # This is the ops that a pass is nested under, and the pass with its options.

_PIPELINE = re.compile(r"--?(?:pass-pipeline|p)(?:=|$)")
_SETTING = re.compile(
    r"--?(?:o$|o=|mlir-(?!to-)|allow-|split-|verify-|emit-|no-implicit|load-|irdl-|debug|dump-|stats|time-|color|log-"
    r"|run-repro|output-split|profile-actions|elide-resource-data|remarks?-|threads=|print-pipeline-passes)"
)
_MARK = re.compile(r"\"[^\"]*\"|'[^']*'|[(){},]")


def joined(words: Sequence[str]) -> list[str]:
    """The same words, with `--pass-pipeline X` joined into one."""
    result: list[str] = []
    for word in words:
        if result and _PIPELINE.fullmatch(result[-1]) and not result[-1].endswith("="):
            result[-1] += f"={word}"
        else:
            result.append(word)
    return result


def _flattened(pipeline: str) -> Iterator[Nested]:
    path: list[str] = []
    start = braces = 0
    for mark in _MARK.finditer(pipeline + ","):
        braces += (mark[0] == "{") - (mark[0] == "}")
        if braces or mark[0] not in "(),":
            continue
        text, start = pipeline[start : mark.start()].strip(), mark.end()
        if mark[0] == "(":
            path.append(text)
            continue
        if text:
            yield tuple(path), text
        if mark[0] == ")":
            del path[-1:]


def _nested(passes: Sequence[Nested], depth: int = 0) -> str:
    parts = []
    for anchor, group in groupby(passes, lambda each: each[0][depth : depth + 1]):
        members = list(group)
        parts += [f"{anchor[0]}({_nested(members, depth + 1)})"] if anchor else [text for _, text in members]
    return ",".join(parts)


def _passes_in(word: str) -> list[Nested]:
    if hit := _PIPELINE.match(word):
        return list(_flattened(word[hit.end() :]))
    return (
        [((), word)]
        if word.startswith("-") and len(word) > 1 and INPUT not in word and not _SETTING.match(word)
        else []
    )


def passes(words: Sequence[str]) -> list[str]:
    return [text for word in joined(words)[1:] for _, text in _passes_in(word)]


def keeping(words: Sequence[str], positions: Collection[int]) -> tuple[str, ...]:
    tool, *arguments = joined(words)
    result, at = [tool], 0
    for word in arguments:
        found = _passes_in(word)
        kept = [each for number, each in enumerate(found, at) if number in positions]
        at += len(found)
        if len(kept) == len(found):
            result.append(word)
        elif kept:
            result.append(f"{word.partition('=')[0]}={_nested(kept)}")
    return tuple(result)
