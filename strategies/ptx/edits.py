"""Edits that leave no register, label or function undeclared.

A register may be read without ever being written, so any instruction can go. A declaration goes once nothing names it.
"""

import re
from collections import Counter
from collections.abc import Iterator

from reducer.contracts import Pace

from ..common.flags import FLAGS
from ..text.splicing import Span, text_pass

_NAME = r"[%$\w]+"
_REMARK = re.compile(
    r'"[^"\n]*"|(?P<gone>^[ \t]*(?://.*|\.(?:loc|file)\b.*)?\n|[ \t]*//.*|/\*(?s:.*?)\*/'
    r"|^[ \t]*\.section\s+\.debug_\w+\s*\{[^{}]*\}\n)",
    re.MULTILINE,
)
_FUNCTION = re.compile(r"^[ \t]*(?:\.\w+\s+)*\.(?:func|entry)\b[^;{]*", re.MULTILINE)
_INSTRUCTION = re.compile(rf"^[ \t]*(?:@!?{_NAME}\s+)?(?!{_NAME}:\s)[a-z][\w.:]*(?:\s[^;]*)?;\n?", re.MULTILINE)
_LABEL = re.compile(rf"^[ \t]*(?P<name>{_NAME}):[ \t]*\n", re.MULTILINE)
_VARIABLE = re.compile(
    rf"^[ \t]*(?:\.\w+\s+(?:\d+\s+)?)+(?P<name>{_NAME})(?P<count><\d+>)?(?:\[\d*\])*(?:\s*=[^;]*)?;\n?", re.MULTILINE
)
_PARAMETER = re.compile(rf"\s*\.param\s[^,;()]*?(?P<name>{_NAME})(?:\[\d+\])?\s*(?:,|(?=\)))")
_OPTIONAL = re.compile(
    rf"\.(?:visible|weak) +|^[ \t]*\.(?:address_size|pragma|(?:max|req)ntid|minnctapersm|maxnreg)\b.*\n|\+0(?=\])"
    rf"|@!?{_NAME}\s+|\(\s*\)(?=\s*\{{)|,(?=\s*\))",
    re.MULTILINE,
)


def _closing(text: str, start: int) -> int:
    """Just past the brace that closes the one at `start`."""
    depth = 0
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(text)


def _past_its_line(text: str, end: int) -> int:
    return end + text.startswith("\n", end)


def remarks(text: str) -> Iterator[Span]:
    """Comments, empty lines and debug information."""
    return (Span(*hit.span()) for hit in _REMARK.finditer(text) if hit["gone"])


def functions(text: str) -> Iterator[Span]:
    for header in _FUNCTION.finditer(text):
        end = _closing(text, header.end()) if text.startswith("{", header.end()) else header.end() + 1
        yield Span(header.start(), _past_its_line(text, end))


def instructions(text: str) -> Iterator[Span]:
    return (Span(*hit.span()) for hit in _INSTRUCTION.finditer(text))


def declarations(text: str) -> Iterator[Span]:
    """Those that nothing names, or whose name another scope declares too.

    `%r<9>` declares `%r0` to `%r8`, and gives way to the one of them that is used.
    """
    for start, end, _ in (*functions(text), Span(0, len(text))):
        mentions = Counter(re.findall(_NAME, text[start:end]))
        hits = [hit for kind in (_LABEL, _VARIABLE, _PARAMETER) for hit in kind.finditer(text, start, end)]
        declared = Counter(hit["name"] for hit in hits)
        for hit in hits:
            if not hit.groupdict().get("count"):
                if mentions[hit["name"]] == 1 or declared[hit["name"]] > 1:
                    yield Span(*hit.span())
                continue
            used = [name for name in mentions if name != hit["name"] == name.rstrip("0123456789")]
            if len(used) < 2:
                yield Span(hit.start("name"), hit.end("count"), used[0]) if used else Span(*hit.span())


def scopes(text: str) -> Iterator[Span]:
    """Braces inside a function, such as those around a call, give way to what they hold."""
    for start, end, _ in functions(text):
        for brace in re.compile(r"^[ \t]*\{[ \t]*\n", re.MULTILINE).finditer(text, text.find("{", start) + 1, end):
            closed = _closing(text, brace.start())
            yield Span(brace.start(), _past_its_line(text, closed), text[brace.end() : closed - 1].rstrip(" \t"))


def optional_words(text: str) -> Iterator[Span]:
    return (Span(*hit.span()) for hit in _OPTIONAL.finditer(text))


PASSES = (
    text_pass("comments and debug information", remarks),
    text_pass("functions", functions),
    text_pass("instructions", instructions),
    text_pass("declarations", declarations),
    text_pass("scopes", scopes, Pace.EACH),
    text_pass("optional words", optional_words),
    FLAGS,
)
