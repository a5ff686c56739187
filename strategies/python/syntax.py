"""Small questions about syntax trees, and ways to make a node."""

import ast
import itertools
from collections.abc import Container, Iterable, Iterator
from typing import TypeVar

from . import dialects

N = TypeVar("N", bound=ast.AST)

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Loop = ast.For | ast.While | ast.AsyncFor
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Atom = ast.Name | ast.Constant  # About half of all nodes are these, with nothing below them to visit.
Leaf = ast.expr_context | ast.operator | ast.unaryop | ast.cmpop | ast.boolop  # The parser shares these nodes.


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def assign(target: ast.expr | str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(target, ast.Store()) if isinstance(target, str) else target], value, lineno=0)


def changed(node: N, **fields: object) -> N:
    """A node like this one, with the same children but for these fields."""
    new = ast.AST.__new__(type(node))  # This is several times quicker than `copy.copy`.
    vars(new).update(vars(node), **fields)
    return new


def module(body: Iterable[ast.stmt]) -> ast.Module:
    """Statements from several places as one file, in which imports from `__future__` must come first."""
    return ast.Module(sorted(body, key=is_future, reverse=True), [])


def is_future(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def dotted(node: ast.AST) -> str:
    """`a.b.c` for such a chain, else nothing."""
    if isinstance(node, ast.Attribute):
        return f"{base}.{node.attr}" if (base := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def root(node: ast.AST) -> ast.AST:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


def callee(node: ast.AST) -> str:
    """The last word of what a call calls."""
    if not isinstance(node, ast.Call):
        return ""
    return node.func.attr if isinstance(node.func, ast.Attribute) else dotted(node.func)


def has_call(node: ast.AST) -> bool:
    return any(isinstance(inner, ast.Call) for inner in ast.walk(node))


def is_literal(node: ast.AST) -> bool:
    if isinstance(node, ast.Tuple | ast.List):
        return all(map(is_literal, node.elts))
    return is_literal(node.operand) if isinstance(node, ast.UnaryOp) else isinstance(node, ast.Constant)


def names(node: ast.AST, context: type[ast.expr_context] = ast.Load) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def parameters(function: Function | ast.Lambda) -> list[ast.arg]:
    """Those that take one argument each."""
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def defaults(function: Function | ast.Lambda) -> dict[str, ast.expr]:
    args = function.args
    positional = zip(reversed([*args.posonlyargs, *args.args]), reversed(args.defaults), strict=False)
    named = zip(args.kwonlyargs, args.kw_defaults, strict=True)
    return {arg.arg: value for arg, value in (*positional, *named) if value}


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for field in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(node, field, None), list) and block:
            yield block


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def is_kernel(node: ast.AST) -> bool:
    """Whether a compiler reads this function, and not Python."""
    if not isinstance(node, Function):
        return False
    marks = (mark.func if isinstance(mark, ast.Call) else mark for mark in node.decorator_list)
    return any(dotted(mark).rpartition(".")[2] in dialects.KERNEL_MARKS for mark in marks)


def fresh(wanted: str, taken: Container[str]) -> str:
    numbered = (f"{wanted}{number}" for number in itertools.count(2))
    return next(new for new in itertools.chain([wanted], numbered) if new not in taken)
