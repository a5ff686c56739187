"""Keeps the check of a replayed graph a comparison of one program with itself, compiled on one side only."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts import Case, Pass, Session

from .rebuilding import rebuild
from .scopes import Index
from .script import Script


def compares_with_itself(index: Index) -> bool:
    """Whether it has a check such as `assert_close(torch.compile(f)(x), f(x))`."""
    for call in index.every(ast.Call):
        if index.qualified(call.func) == "torch.testing.assert_close" and len(call.args) == 2:
            calls = (node for node in ast.walk(call.args[0]) if isinstance(node, ast.Call) and node.args)
            plain = {node: node.args[0] for node in calls if index.qualified(node.func) == "torch.compile"}
            if plain and ast.dump(rebuild(call.args[0], plain)) == ast.dump(call.args[1]):
                return True
    return False


def keeping_the_comparison(step: Pass[Any, Any]) -> Pass[Any, Any]:
    """The pass, less the candidates that change only one side of such a check. Each would cost a compilation."""

    def has_one(case: Case[Any]) -> bool:
        return isinstance(case.program, Script) and case.program.asked(compares_with_itself)

    def apply(case: Case[Any], edits: Sequence[Any], session: Session) -> Case[Any] | None:
        new = step.apply(case, edits, session)
        return None if new and session.signature.kind == "mismatch" and has_one(case) and not has_one(new) else new

    return replace(step, apply=apply)
