"""Locations are most of a dump with debug information, and say where the user's files are."""

import re

from ..text.program import Span, spliced
from . import syntax

_ALIAS_LINE = re.compile(r"^#[\w.$-]+ = loc\(.*\n?", re.MULTILINE)
_BY_ALIAS = re.compile(r" (?<!= )loc\(#\w+\)$", re.MULTILINE)  # nearly all of them, and surely in no string


def without_locations(source: str) -> str:
    if "loc(" not in source:
        return source
    lines = _BY_ALIAS.sub("", _ALIAS_LINE.sub("", source)).split("\n")
    return "\n".join([_bare(line) if " loc(" in line else line for line in lines])


def _bare(line: str) -> str:
    return spliced(line, (Span(*span) for span in syntax.location_spans(line)))
