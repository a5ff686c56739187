"""Replace all that led up to the failure by the one call that failed."""

import ast

from reducer.contracts.tracing import Call

from . import dialects
from .rebuilding import copied, rebuild
from .scopes import Index
from .script import parse
from .syntax import Definition, Function, Import, callee, dotted, module, names, root


def calling(tree: ast.Module, call: Call, with_history: bool) -> ast.Module:
    """The file's definitions and settings, then the call. `with_history` keeps all that ran before at its top level."""
    body: list[ast.stmt] = []
    for statement in tree.body:
        reached = not call.line or (statement.end_lineno or 0) < call.line
        if (reached and (with_history or _prepares(statement))) or isinstance(statement, Definition):
            body.append(statement)
    added = parse(call.code).body
    imports = [statement for statement in added if isinstance(statement, Import)]
    head = next((at for at, statement in enumerate(body) if not isinstance(statement, Import)), len(body))
    body[head:head] = imports
    body += (statement for statement in added if statement not in imports)
    return copied(module(body if with_history else _reached(body, len(added) - len(imports))))


def without_pytest(tree: ast.Module) -> ast.Module:
    """Without their marks, tests and fixtures are plain functions."""
    index = Index(tree)
    marks = [mark for node in index.order if isinstance(node, Definition) for mark in node.decorator_list]
    return rebuild(tree, {m: [] for m in marks if index.qualified(getattr(m, "func", m)).startswith("pytest.")})


def _reached(body: list[ast.stmt], calls: int) -> list[ast.stmt]:
    """Less the definitions whose names the last statements never lead to. It spares a large file the exact analysis."""
    givers: dict[str, list[ast.stmt]] = {}
    for statement in body[: len(body) - calls]:
        if isinstance(statement, Definition):
            givers.setdefault(statement.name, []).append(statement)
        elif isinstance(statement, ast.Assign) and [type(target) for target in statement.targets] == [ast.Name]:
            givers.setdefault(dotted(statement.targets[0]), []).append(statement)
    unreached = {statement for statements in givers.values() for statement in statements}
    waiting = [statement for statement in body if statement not in unreached]
    while waiting:
        for word in names(waiting.pop()):
            waiting += (found := givers.pop(word, []))
            unreached.difference_update(found)
    return [statement for statement in body if statement not in unreached]


def _prepares(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return callee(statement.value).startswith(dialects.SETTERS) or "sys.path" in ast.unparse(statement)
    if isinstance(statement, ast.If | ast.Try):
        return any(isinstance(node, Import | Function) for node in ast.walk(statement))
    if isinstance(statement, ast.Assign) and not isinstance(statement.targets[0], ast.Name | ast.Tuple):
        return dotted(root(statement.targets[0])) in dialects.SETTING_ROOTS
    return isinstance(statement, Import | ast.Assign | ast.AnnAssign)
