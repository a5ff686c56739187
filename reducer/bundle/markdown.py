"""Puts users' text into Markdown so that it stays text."""

import re


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def block(text: str, language: str = "") -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code(text: str) -> str:
    text = " ".join(text.split())
    ticks, pad = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{pad}{text}{pad}{ticks}"


def plain(text: str) -> str:
    """One line of prose. `@name`, `#12` and `GH-12` would notify people and link issues, escaped or not."""
    escaped = re.sub(r"[\\`*\[\]<>|~&$]|(?<!\w)_|_(?!\w)|^[#+=-]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"(?<![^\W_])@(?=\w)|(?:#|\b(?i:GH)-)(?=\d)", r"\g<0><!-- -->", escaped)
