"""Guess that one statement of a kernel is at fault, and keep only what it reads.

A compiler drops a value that nothing uses before it can crash on it, so the kernel prints that value.
"""

import ast
from collections.abc import Iterator

from reducer.contracts import Pace

from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import Function, assign, blocks, bound_name, callee, changed, dotted, expression, is_kernel, name, names
from .blocks import item

# A module, and a call that keeps a value alive on the device.
_SINKS = {"triton.language": '{}.device_print("", 0)', "cutlass.cute": "{}.printf(0)"}
# Calls that only make a size, a position or a filled block.
_PLAIN = {
    *("program_id", "num_programs", "arange", "zeros", "full", "cdiv", "ceil_div", "minimum", "const_expr"),
    *("thread_idx", "block_idx", "make_fragment", "make_layout", "float", "int"),
}


def slices(index: Index) -> Iterator[Rewrite]:
    found = []
    for statement in index.every(ast.Assign):
        kernel, target = index.scope[statement], statement.targets[0]
        result = dotted(target.elts[0] if isinstance(target, ast.Tuple) and target.elts else target)
        calls = (callee(node) for node in ast.walk(statement.value) if isinstance(node, ast.Call))
        if not (isinstance(kernel, Function) and is_kernel(kernel) and result) or _PLAIN.issuperset(calls):
            continue
        returns = any(node.value and kernel in index.above(node) for node in index.every(ast.Return))
        if not returns and (sink := _sink(index, name(result))):
            body = [*_slice(index, statement), sink]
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
            value = call.args[-1] if "store" in callee(call) and call.args else None
        if value and (sink := _sink(index, value)):
            yield Rewrite(statement, {statement: sink})


def _sink(index: Index, value: ast.expr) -> ast.stmt | None:
    for alias in index.every(ast.alias):
        if template := _SINKS.get(index.qualified(alias)):
            call = expression(template.format(bound_name(alias)))
            assert isinstance(call, ast.Call)
            call.args[-1] = value
            return ast.Expr(call)
    return None


def _slice(index: Index, statement: ast.stmt) -> list[ast.stmt]:
    """The statement after those that it reads from, out of any branch or loop around it."""
    kept, needed = [statement], names(statement)
    node: ast.AST = statement
    while node is not index.scope[statement]:
        outer = index.parent[node]
        block = next((block for block in blocks(outer) if node in block), [])
        earlier = [line for line in block if index.order[line] < index.order[node]]
        if isinstance(outer, ast.For):
            earlier.insert(0, assign(outer.target, item(outer.iter, 0)))
        for line in reversed(earlier):
            if names(line, ast.Store) & needed:
                kept.append(line)
                needed |= names(line)
        node = outer
    return kept[::-1]


SLICES = rewriting("slices", slices, Pace.CHOOSE, shortcut=True)
STORES = rewriting("stores", stores, Pace.EACH)
