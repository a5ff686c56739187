"""Drops the environment variables that the failure does not need.

It is the last step of every search, because each new environment starts a new fork server.
"""

from collections.abc import Sequence
from typing import Any

from ..contracts import Case, Pass, Session


def list_variables(case: Case[Any], session: Session) -> list[str]:
    return [] if session.request.options.keep_command else sorted(set(case.command.env) - {"PYTHONPATH"})


def drop_variables(case: Case[Any], names: Sequence[str], session: Session) -> Case[Any]:
    return case.with_command(env={name: value for name, value in case.command.env.items() if name not in names})


def without_variables(case: Case[Any], session: Session) -> Case[Any]:
    return drop_variables(case, list_variables(case, session), session)


VARIABLES = Pass("variables", list_variables, drop_variables)
