"""Guess that one statement of a kernel is at fault, and keep only what it reads.

A compiler drops a value that nothing uses before it can crash on it, so the kernel prints that value.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import cast

from reducer.contracts import Constraint, Pace

from .. import dialects
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import Function, assign, blocks, bound_name, callee, changed, dotted, expression, is_kernel, name, names
from .blocks import item


def slices(index: Index) -> Iterator[Rewrite]:
    found = []
    for statement in index.every(ast.Assign):
        kernel, target = index.scope[statement], statement.targets[0]
        result = dotted(target.elts[0] if isinstance(target, ast.Tuple) and target.elts else target)
        calls = (callee(node) for node in ast.walk(statement.value) if isinstance(node, ast.Call))
        if not (isinstance(kernel, Function) and is_kernel(kernel) and result) or dialects.PLAIN_CALLS.issuperset(
            calls
        ):
            continue
        returns = any(node.value and kernel in index.above(node) for node in index.every(ast.Return))
        if not returns and (printed := sink(index, name(result))):
            body = [*sliced(index, statement, statement), printed]
            rewrite = Rewrite(statement, {kernel: changed(kernel, body=body)}, (kernel.name, result), by_label=True)
            found.append((len(body), rewrite))
    yield from (rewrite for _, rewrite in sorted(found, key=lambda pair: pair[0]))


def stores(index: Index) -> Iterator[Rewrite]:
    """Print a value and do not store it: all the arithmetic of its address goes."""
    for statement in index.every(ast.stmt):
        if not any(map(is_kernel, index.above(statement))):
            continue
        value = None
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Subscript):
            value = statement.value
        elif isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
            value = call.args[-1] if dialects.STORE.search(callee(call)) and call.args else None
        if value and (printed := sink(index, value)):
            yield Rewrite(statement, {statement: printed})


def spelt(index: Index, templates: Mapping[str, str]) -> ast.Call | None:
    """The call for the language that the program imports, under the name that it gives that language."""
    for alias in index.every(ast.alias):
        if template := templates.get(index.qualified(alias)):
            return cast(ast.Call, expression(template.format(bound_name(alias))))
    return None


def sink(index: Index, value: ast.expr) -> ast.stmt | None:
    call = spelt(index, dialects.SINKS)
    return ast.Expr(changed(call, args=[*call.args[:-1], value])) if call else None


def sliced(index: Index, statement: ast.stmt, last: ast.stmt, keeps: ast.AST | None = None) -> list[ast.stmt]:
    """`last` in the statement's place, after those that it reads from, out of any branch or loop but `keeps`."""
    kept, needed = [last], names(last) | names(getattr(keeps, "iter", last))
    node: ast.AST = statement
    while node is not index.scope[statement]:
        outer = index.parent[node]
        block = next((block for block in blocks(outer) if node in block), [])
        earlier = [line for line in block if index.order[line] < index.order[node]]
        if isinstance(outer, ast.For) and outer is not keeps:
            earlier.insert(0, assign(outer.target, item(outer.iter, 0)))
        for line in reversed(earlier):
            if names(line, ast.Store) & needed:
                kept.append(line)
                needed |= names(line)
        node = outer
    return kept[::-1]


SLICES = rewriting("slices", slices, Pace.CHOOSE, shortcut=True, changes=Constraint.MEANING)
STORES = rewriting("stores", stores, Pace.EACH, changes=Constraint.MEANING)
