"""A compiler's `file:line:column: error: message`."""

import re
from collections.abc import Iterator

from ..contracts import Signature, mask
from .hit import CAUSE_LENGTH, LONGEST_KEPT, Hit, element_types, one_line, without_echo

_ERROR = re.compile(
    r"""^(?:E\ +)?[ \t]*(?:
      (?:(?:loc\(.{1,1500}\)|[^\n:]{1,400}(?::[^\s:]{1,400}){0,2}:\d+(?::\d+)?|[^\s:]{1,400}\(\d+\))
         \ ?:\ (?:fatal\ )?error\ ?:)
    | (?:ptxas[^\n:]{0,400}\ (?:fatal|error)\ *:)
    | (?:error:\ (?:unknown:|".{0,400}?"\(.{0,1500}?\):|".{0,400}?":\d+:\d+:))
    | error:(?=\ ['a-z])
    )\ *(?P<message>.+)""",
    re.MULTILINE | re.VERBOSE,
)
_NOTE = re.compile(r"see current operation: *(.*)")
_CARET = re.compile(r"[ |~]*\^[ ~]*")
_QUOTED_NAME = re.compile(r"'[^' ]*[_\d/][^' .]*'")


def find(text: str, start: int = 0, end: int | None = None) -> Iterator[Hit]:
    end = len(text) if end is None else end
    if text.find("error", start, end) < 0 and text.find("fatal", start, end) < 0:
        return
    for hit in _ERROR.finditer(text, start, end):
        following = text[hit.end() : hit.end() + 8000].split("\n")[1:5]
        shown = [hit[0]]
        for line, below in zip(following, [*following[1:], ""], strict=False):
            if _ERROR.match(line) or not ("note: " in line or _CARET.fullmatch(line) or _CARET.fullmatch(below)):
                break
            shown.append(line)
        operation = _NOTE.search("\n".join(shown))
        types = operation[1].rpartition(") : ")[2] if operation and ") : " in operation[1] else ""
        message = without_echo(hit["message"])
        names = _QUOTED_NAME.sub(lambda name: name[0] if "." in name[0] else "", message)  # keep an op's name
        detail = " -> ".join(element_types(side) for side in (message, *types.split("->")))
        excerpt = "\n".join(line[:400] for line in shown)
        cause, kept = mask(names)[:CAUSE_LENGTH], message[:LONGEST_KEPT]
        yield Hit(*hit.span(), Signature("diagnostic", one_line(message), cause, "", detail, (), excerpt, message=kept))
