"""Replace a branch, a loop, a `with` or a `try` by its body."""

import ast
from collections.abc import Iterable, Iterator

from reducer.contracts import Pace

from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import Loop, assign, callee, is_kernel, name


def bodies(index: Index) -> Iterator[Rewrite]:
    for node in index.every(ast.stmt):
        if isinstance(node, ast.If | ast.While | ast.With | ast.Try):
            yield _unwrap(node, node.body, "body")
        elif isinstance(node, ast.For):
            yield _unwrap(node, _one_turn(node, 0), "first")


def alternatives(index: Index) -> Iterator[Rewrite]:
    for node in index.every(ast.stmt):
        if isinstance(node, ast.If) and node.orelse:
            yield _unwrap(node, node.orelse, "else")
        elif isinstance(node, ast.For) and isinstance(node.iter, ast.Tuple | ast.List):
            for turn in range(1, len(node.iter.elts)):
                yield _unwrap(node, _one_turn(node, turn), turn)
        elif isinstance(node, ast.Match):
            for at, case in enumerate(node.cases):
                yield _unwrap(node, case.body, at)


def heads(index: Index) -> Iterator[Rewrite]:
    """A tracing compiler may stop at the head of a block alone. As an expression, that head can go into a lambda."""
    for node in index.every(ast.stmt):
        function, head = index.parent[node], _head(node)
        if head and not any(map(is_kernel, index.above(node))):
            if isinstance(function, ast.FunctionDef):
                rest = function.body[function.body.index(node) + 1 :]
                yield Rewrite(node, {node: ast.Return(head), **{line: [] for line in rest}})
            else:
                yield Rewrite(node, {node: ast.Expr(head)})


def _head(node: ast.stmt) -> ast.expr | None:
    match node:
        case ast.If(test, [_], []) | ast.While(test, [_], []):
            return ast.BoolOp(ast.And(), [test, ast.Constant(0)])
        case ast.For(_, items, [ast.Pass()], []):
            return ast.List([ast.Starred(items, ast.Load())], ast.Load())
    return None


def _one_turn(loop: ast.For, turn: int) -> list[ast.stmt]:
    return [assign(loop.target, item(loop.iter, turn)), *loop.body]


def _jumps(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Those of the loop around these nodes. An inner loop might never end without its own."""
    for node in nodes:
        if isinstance(node, ast.Break | ast.Continue):
            yield node
        yield from _jumps(node.orelse if isinstance(node, Loop) else ast.iter_child_nodes(node))


def item(items: ast.expr, turn: int) -> ast.expr:
    if isinstance(items, ast.Tuple | ast.List) and turn < len(items.elts):
        return items.elts[turn]
    if not isinstance(items, ast.Call):
        return ast.Subscript(items, ast.Constant(turn), ast.Load())
    if "range" in callee(items):
        return items.args[0] if len(items.args) > 1 else ast.Constant(0)
    if callee(items) == "zip":
        return ast.Tuple([item(part, turn) for part in items.args], ast.Load())
    if callee(items) == "enumerate" and items.args:
        return ast.Tuple([ast.Constant(turn), item(items.args[0], turn)], ast.Load())
    if callee(items) in ("reversed", "sorted", "list", "tuple") and items.args:
        return item(items.args[0], turn)
    return ast.Call(name("next"), [ast.Call(name("iter"), [items], [])], [])


def _unwrap(node: ast.stmt, body: list[ast.stmt], label: object) -> Rewrite:
    """Named by its head, since edits to its body change nothing about it."""
    head = getattr(node, "test", None) or getattr(node, "iter", node)
    jumps = _jumps(body) if isinstance(node, Loop) else ()
    changes = {node: body, **{jump: [] for jump in jumps}}
    return Rewrite(node, changes, (ast.unparse(head).partition("\n")[0], label), by_label=True)


BODIES = rewriting("blocks", bodies, Pace.HALVE)
ALTERNATIVES = rewriting("other branches", alternatives, Pace.EACH)
HEADS = rewriting("heads of blocks", heads, Pace.EACH)
