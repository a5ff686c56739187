"""The result as a test function, ready for the project's own test folder."""

import ast
from typing import Any

from reducer.contracts import INPUT, PYTHON, Case

from .script import Script

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


def as_a_test(case: Case[Any]) -> tuple[str, bytes] | None:
    """What follows the script's last definition becomes the test. Names that the definitions read stay global."""
    command, script = case.command, case.program
    if command.line != (PYTHON, INPUT) or not isinstance(script, Script) or "__name__" in script.text:
        return None
    body = ast.parse(script.text).body
    start = max((at + 1 for at, node in enumerate(body) if isinstance(node, _DEFINITIONS)), default=0)
    if not body[start:]:
        return None
    shared = _names(body[:start], ast.expr_context) & _names(body[start:], ast.Store)
    test = ast.parse("def test_regression(): pass").body[0]
    assert isinstance(test, ast.FunctionDef)
    test.body = [*([ast.Global(sorted(shared))] if shared else []), *body[start:]]
    head = script.text.split("\n")[: body[start - 1].end_lineno if start else 0]
    if start and body[start].lineno == body[start - 1].end_lineno:
        head = [ast.unparse(ast.Module(body[:start], []))]
    settings = [f"import os\n\nos.environ.update({dict(command.env)!r})"] if command.env else []
    text = "\n".join([*settings, *head, "", "", ast.unparse(test), ""]).lstrip()
    return "test_regression.py", text.encode(errors="surrogateescape")


def _names(statements: list[ast.stmt], use: type[ast.expr_context]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
