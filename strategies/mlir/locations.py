"""Locations make up most of a dump with debug information, and they say where the user's files are."""

import re

from ..text.splicing import Span, spliced
from . import syntax

_ALIAS_LINE = re.compile(r"^(#[\w.$-]+) = loc\(.*\n?", re.MULTILINE)
_BY_ALIAS = re.compile(r" (?<![=,] )loc\(#\w+\)$", re.MULTILINE)  # Nearly all have this form, which is in no string.


def without_locations(source: str) -> str:
    return without_unused_aliases(without_suffixes(source))


def without_suffixes(source: str) -> str:
    """Drop the `loc(...)` that follows an op or an argument. A location that is the value of an attribute stays."""
    if "loc(" not in source:
        return source
    lines = _BY_ALIAS.sub("", source).split("\n")
    return "\n".join([_bare(line) if " loc(" in line and line[0] != "#" else line for line in lines])


def without_unused_aliases(source: str) -> str:
    """Drop the aliases of locations, except those that an attribute still uses."""
    if " = loc(" not in source:
        return source
    rest = _ALIAS_LINE.sub("", source)
    lines = {hit[1]: hit[0] for hit in _ALIAS_LINE.finditer(source)}
    if lines.keys().isdisjoint(syntax.ALIAS.findall(rest)):
        return rest
    pending, used = list(lines.keys() & syntax.ALIAS.findall(re.sub(syntax.STRING, "", rest))), set[str]()
    while pending:
        used.add(name := pending.pop())
        pending += [each for each in syntax.ALIAS.findall(lines[name]) if each in lines and each not in used]
    return _ALIAS_LINE.sub(lambda hit: hit[0] if hit[1] in used else "", source)


def _bare(line: str) -> str:
    return spliced(line, (Span(*span) for span in syntax.location_spans(line)))
