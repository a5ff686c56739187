"""A compiler's `file:line:column: error: message`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ..contracts import Signature
from ..contracts.signature import LONGEST_KEPT, OTHER_LINE
from .hit import Hit, element_types, is_reason, masked, one_line, without_echo

# The second form is that of assemblers and linkers, which pad the word before the colon.
_ERROR = re.compile(
    r"""^(?:E\ +)?[ \t]*(?:
      (?:(?:loc\(.{1,1500}\)|[^\n:]{1,400}(?::[^\s:]{1,400}){0,2}:\d+(?::\d+)?|[^\s:]{1,400}\(\d+\))
         \ ?:\ (?:fatal\ )?error\ ?:)
    | (?:[a-z]{2,12}(?:\ [^\n:]{1,400},\ line\ \d+;)?\ (?:fatal|error)\ {2,}:)
    | (?:error:\ (?:unknown:|".{0,400}?"\(.{0,1500}?\):|".{0,400}?":\d+:\d+:))
    | error:(?=\ ['a-z])
    )\ *(?P<message>.+)""",
    re.MULTILINE | re.VERBOSE,
)
_MENTION = re.compile(r"^.*(?:error|fatal).*", re.MULTILINE)  # The full pattern is slow, so only these lines get it.
_OPERATION = re.compile(r"""(?:see current operation:\s*|: (?=%|"))(?:%[\w:#, %]+ = )?("\w+\.[\w.]+")?(.*)""")
# Some ops stand for any op of another framework, which they name in an attribute.
_STANDS_FOR = re.compile(r'\b(?:name|call_target_name|operator_name) = ("[\w.$-]+")')
_CARET = re.compile(r"[ |~]*\^[ ~]*")
# Most notes only point at a place, and come and go as the input shrinks.
_TELLING_NOTE = re.compile(r"note: (?!see |called from|in |declared|.*\b(?:here|defined|trace)\b)(.+)")
_LINE = re.compile(r"\n(.*)")
FOLLOWING_LINES = 9
LONGEST_LINE = 12_000  # Each line is cut alone, so that a long quotation of the source hides no note after it.


def find(text: str) -> Iterator[Hit]:
    if "error" not in text and "fatal" not in text:
        return
    for hit in filter(None, (_ERROR.match(text, *line.span()) for line in _MENTION.finditer(text))):
        following = [line[1][:LONGEST_LINE] for line in islice(_LINE.finditer(text, hit.end()), FOLLOWING_LINES)]
        shown, reasons = [hit[0]], []
        for line, below in zip(following, [*following[1:], ""], strict=False):
            is_source = _CARET.fullmatch(line) or _CARET.fullmatch(below)
            if len(shown) == 1 and not is_source and is_reason(line):
                reasons.append(line)
            elif _ERROR.match(line) or not ("note: " in line or is_source):
                break
            shown.append(line)
        reasons += _TELLING_NOTE.findall("\n".join(shown[1:]))[:1]
        message = without_echo(hit["message"])
        echoes = [hit["message"][len(message) :], *(line for line in shown[1:] if "see current operation" in line)]
        operation = next(filter(None, map(_OPERATION.search, echoes)), None)
        types = operation[2].rpartition(") : ")[2] if operation and ") : " in operation[2] else ""
        detail = " -> ".join(element_types(side) for side in (message, *types.split("->")))
        excerpt = "\n".join(line[:OTHER_LINE] for line in shown)
        signature = Signature("diagnostic", one_line(message), masked(message), "", detail, (), excerpt)
        names = (operation[1], *_STANDS_FOR.findall(operation[2])[:1]) if operation else ()
        reason = " ".join(filter(None, (*(masked(without_echo(each)) for each in reasons), *names)))
        yield Hit(*hit.span(), replace(signature, message=message[:LONGEST_KEPT], reason=reason))
