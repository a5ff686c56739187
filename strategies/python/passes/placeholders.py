"""Replace a value by 0 or 1. Folding then takes out the arithmetic around it."""

import ast
from collections.abc import Iterator

from reducer.contracts import Constraint, Pace

from .. import dialects
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import callee, has_call, is_kernel, is_literal
from .operands import is_address, values


def positions(index: Index) -> Iterator[Rewrite]:
    """Most arithmetic in a kernel finds the block's place, and few faults of a compiler need that."""
    for call in index.every(ast.Call):
        if callee(call) in dialects.POSITIONS:
            zero = ast.Constant(0)
            yield Rewrite(call, {call: zero if call.args or call.keywords else ast.Tuple([zero] * 3, ast.Load())})


def variables(index: Index) -> Iterator[Rewrite]:
    for variable in reversed(index.variables.values()):
        first = variable.bindings[0]
        reads = [use for use in variable.uses if isinstance(use.ctx, ast.Load)]
        if not reads or not isinstance(first, ast.Name | ast.arg) or any(_is_object(index, use) for use in reads):
            continue
        statement = index.definition(variable)
        if not (statement and is_literal(statement.value)):
            added = all(isinstance(getattr(index.parent[use], "op", None), ast.Add | ast.Sub) for use in reads)
            changes = dict.fromkeys(reads, ast.Constant(0 if added else 1))
            yield Rewrite(first, changes, (index.place(first), variable.name), by_label=True)


def expressions(index: Index) -> Iterator[Rewrite]:
    for node in values(index):
        parent = index.parent[node]
        if isinstance(node, ast.Name | ast.Lambda | ast.Dict) or is_literal(node) or index.is_library(node):
            continue
        is_index = node is getattr(parent, "slice", None)
        if isinstance(parent, ast.Expr | ast.BinOp | ast.Assign | ast.Subscript) and not is_index:
            continue  # Other passes make the same cut.
        if _is_object(index, node) or (has_call(node) and _is_launched(index, parent)):
            continue
        yield Rewrite(node, {node: ast.Constant(0 if is_index else 1)})


def _is_object(index: Index, node: ast.expr) -> bool:
    """Whether a number is sure to be refused here."""
    parent = index.parent[node]
    if isinstance(parent, ast.Subscript) and parent.value is node:
        return not isinstance(parent.ctx, ast.Load)
    called = isinstance(parent, ast.Call) and parent.func is node
    return called or isinstance(parent, ast.Attribute | ast.Starred) or is_address(index, node)


def _is_launched(index: Index, node: ast.AST) -> bool:
    target = getattr(getattr(node, "func", None), "value", None)
    return target in index.variable and is_kernel(index.variable[target].bindings[0])


POSITIONS = rewriting("grid positions", positions, Pace.HALVE, shortcut=True, changes=Constraint.MEANING)
VARIABLES = rewriting("placeholders", variables, Pace.EACH, changes=Constraint.MEANING)
EXPRESSIONS = rewriting("expressions", expressions, Pace.EACH, changes=Constraint.MEANING)
