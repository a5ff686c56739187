"""Delete statements, decorators and base classes."""

import ast
from collections.abc import Iterator

from reducer.contracts import Constraint, Pace

from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import Definition, Function, Import, callee, has_call, is_kernel, names


def statements(index: Index) -> Iterator[Rewrite]:
    """Last first: a statement seldom needs a later one. Definitions go by themselves, with their last use."""
    actions = [node for node in index.tree.body if not isinstance(node, Function | Import)]
    for node in reversed(index.every(ast.stmt)):
        member = isinstance(index.parent[node], ast.ClassDef)
        if isinstance(node, ast.Pass | Import) or (isinstance(node, Definition) and not member):
            continue
        is_only_action = actions == [node]  # Without it the script does nothing at all.
        if not (is_only_action or _is_only_binding(index, node) or _is_wanted_result(index, node)):
            yield Rewrite(node, {node: []})


def results(index: Index) -> Iterator[Rewrite]:
    """Keep a call and forget its result."""
    for node in index.every(ast.stmt):
        if isinstance(node, ast.Assign | ast.Return) and node.value and has_call(node.value):
            yield Rewrite(node, {node: ast.Expr(node.value)})
        elif isinstance(node, ast.Assert) and node.msg:
            yield Rewrite(node, {node.msg: []})


def decorators(index: Index) -> Iterator[Rewrite]:
    for node in index.order:
        if isinstance(node, Definition):
            marks = node.decorator_list[:-1] if is_kernel(node) else node.decorator_list
            for mark in [*marks, *getattr(node, "bases", ())]:
                yield Rewrite(mark, {mark: []}, node.name)


def _is_only_binding(index: Index, node: ast.stmt) -> bool:
    """Listing these would spoil every chunk that holds one."""
    if not isinstance(node, ast.Assign):
        return False
    bound = (index.look_up(name, index.scope[node]) for target in node.targets for name in names(target, ast.Store))
    return any(variable and variable.uses and len(variable.bindings) == 1 for variable in bound)


def _is_wanted_result(index: Index, node: ast.stmt) -> bool:
    function = index.scope[node]
    if not isinstance(node, ast.Return) or index.parent[node] is not function or ast.unparse(node) == "return None":
        return False
    uses = index.variable[function].uses
    calls = (index.parent[use] for use in uses if getattr(index.parent[use], "func", None) is use)
    return any(not isinstance(index.parent[call], ast.Expr) and callee(call) for call in calls if call in index.parent)


STATEMENTS = rewriting("statements", statements, Pace.HALVE)
LONE_STATEMENTS = rewriting("lone statements", statements, Pace.EACH, calls=False)
RESULTS = rewriting("results", results, Pace.EACH)
DECORATORS = rewriting("decorators", decorators, Pace.EACH, changes=Constraint.MEANING)
