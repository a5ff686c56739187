"""A failure and where the text shows it, with the helpers that every finder shares."""

import re
from dataclasses import dataclass

from ..contracts import Signature

CAUSE_LENGTH = 90  # masked letters of a message; what comes later is mostly the input, echoed
LONGEST_KEPT = 1000  # A signature keeps this many characters of a message.
_ELEMENT_TYPE = re.compile(r"(?:(?<![\w%#])|(?<=[\d?]x))(?:[su]?i\d+|b?f\d+(?:E\w+)?|index|(?:b?float|u?int)\d+)\b")
_ECHO = re.compile(r",? *see (?:attribute|current operation|existing live user)\b.*")
_BRACKETED = re.compile(r"<[^<>]*>")


@dataclass(frozen=True)
class Hit:
    start: int
    end: int
    signature: Signature


def line_at(text: str, position: int) -> tuple[int, int]:
    end = text.find("\n", position)
    return text.rfind("\n", 0, position) + 1, len(text) if end < 0 else end


def one_line(text: str, limit: int = 200) -> str:
    text = " ".join(text[: 4 * limit].split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def without_echo(message: str) -> str:
    return _ECHO.sub("", message)


def without_templates(name: str) -> str:
    for _ in range(12):
        name, count = _BRACKETED.subn("", name)
        if not count:
            break
    return name


def element_types(text: str) -> str:
    """Shapes shrink, but one message about other element types is usually another fault."""
    return " ".join(sorted(set(_ELEMENT_TYPE.findall(text[:4000]))))


def basename(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]
