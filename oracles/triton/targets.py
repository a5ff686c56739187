"""The GPU that a command compiles for, which one of its words names."""

import re
from typing import Any

from reducer.contracts import Case, Command

PATTERN = re.compile(r"cuda:\d{2,3}|hip:gfx\w+")


def named_in(command: Command) -> str | None:
    """Only a command of one of our own drivers has such a word."""
    return next(filter(PATTERN.fullmatch, command.words), None) if command.drivers else None


def changed(case: Case[Any], target: str) -> Case[Any]:
    current = named_in(case.command)
    return case.with_command(words=tuple(target if word == current else word for word in case.command.words))


def unlike(target: str) -> str:
    """A target of another generation, for which the compiler takes other ways."""
    return "cuda:80" if re.fullmatch(r"cuda:(?:9\d|\d{3})", target) else "cuda:90"
