"""Drop the flags and environment variables that the failure does not need."""

from collections.abc import Sequence
from typing import Any

from reducer.contracts import INPUT, PYTHON, Case, Pass, Session

# Its words, and how many equal ones stand before it.
Flag = tuple[tuple[str, ...], int]


def _flags(words: Sequence[str]) -> dict[Flag, range]:
    """Each flag with the plain word after it, which may be its value."""
    found: dict[Flag, range] = {}
    for at, word in enumerate(words):
        if at and word.startswith("-") and INPUT not in word and (words[at - 1], word) != (PYTHON, "-m"):
            following = words[at + 1] if at + 1 < len(words) else "-"
            valued = "=" not in word and not following.startswith("-") and INPUT not in following
            group = tuple(words[at : at + 1 + valued])
            found[group, sum(key[0] == group for key in found)] = range(at, at + 1 + valued)
    return found


def list_flags(case: Case[Any], session: Session) -> list[Flag]:
    return [] if session.request.options.keep_command else list(_flags(case.command.words))


def drop_flags(case: Case[Any], flags: Sequence[Flag], session: Session) -> Case[Any]:
    places = _flags(case.command.words)
    gone = {at for flag in flags for at in places[flag]}
    return case.with_command(words=tuple(word for at, word in enumerate(case.command.words) if at not in gone))


def list_variables(case: Case[Any], session: Session) -> list[str]:
    return [] if session.request.options.keep_command else sorted(set(case.command.env) - {"PYTHONPATH"})


def drop_variables(case: Case[Any], names: Sequence[str], session: Session) -> Case[Any]:
    return case.with_command(env={name: value for name, value in case.command.env.items() if name not in names})


FLAGS = Pass("flags", list_flags, drop_flags)
VARIABLES = Pass("variables", list_variables, drop_variables)
