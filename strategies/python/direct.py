"""Replace all that led up to the failure by the one call that failed."""

import ast

from reducer.contracts.tracing import Call

from .rebuilding import rebuild
from .scopes import Index
from .script import parse
from .syntax import Definition, Function, Import, callee, dotted, module, root

_SETTERS = ("set", "enable", "disable", "use_", "manual_seed", "register")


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
    kernels = [node for node in ast.walk(tree) if isinstance(node, Function) and node.name == call.kernel]
    if kernels and not any(kernel in body for kernel in kernels):
        body.append(kernels[0])  # it was defined inside a function
    body += (statement for statement in added if statement not in imports)
    return rebuild(module(body), {mark: [] for kernel in kernels for mark in kernel.decorator_list[:-1]})


def without_pytest(tree: ast.Module) -> ast.Module:
    """Without their marks, tests and fixtures are plain functions."""
    index = Index(tree)
    marks = [mark for node in index.order if isinstance(node, Definition) for mark in node.decorator_list]
    return rebuild(tree, {m: [] for m in marks if index.qualified(getattr(m, "func", m)).startswith("pytest.")})


def _prepares(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return callee(statement.value).startswith(_SETTERS) or "sys.path" in ast.unparse(statement)
    if isinstance(statement, ast.If | ast.Try):
        return any(isinstance(node, Import | Function) for node in ast.walk(statement))
    if isinstance(statement, ast.Assign) and not isinstance(statement.targets[0], ast.Name | ast.Tuple):
        return dotted(root(statement.targets[0])) in ("os", "torch", "triton", "config")
    return isinstance(statement, Import | ast.Assign | ast.AnnAssign)
