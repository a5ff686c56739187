"""Simplify a node just after an edit below it, so that one run tests the edit with all that follows from it."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from . import dialects
from .syntax import callee, has_call, is_literal

_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_LONGEST_NUMBER = 12  # `1 / 3` reads better than its digits.


def fold(node: ast.AST) -> list[ast.AST]:
    match node:
        case ast.BinOp():
            return [_arithmetic(node)]
        case ast.Compare(ast.Constant(left), [op], [ast.Constant(right)]):
            return [_computed(op, left, right) or node]
        case ast.UnaryOp(ast.Not(), ast.Constant(value)):
            return [ast.Constant(not value)]
        case ast.Call(args=[ast.Constant() as value]) if callee(node) in dialects.CONSTANT_MARKS:
            return [value]
        case ast.Call(args=[ast.Constant(int(a)), ast.Constant(int(b))]) if callee(node) in dialects.CEILING_DIVISIONS:
            return [ast.Constant(-(-a // b)) if b else node]
        case ast.IfExp(ast.Constant(value), body, orelse):
            return [body if value else orelse]
        case ast.If(ast.Constant(value), body, orelse):
            return [*(body if value else orelse)]
        case ast.If(test, [ast.Pass()], []) if not has_call(test):
            return []
        case ast.Subscript(ast.Tuple(items) | ast.List(items), ast.Constant(int(at)), ast.Load()) if at < len(items):
            return [node if any(isinstance(item, ast.Starred) for item in items) else items[at]]
        case ast.Subscript(ast.Constant(int() | float()) as scalar, _, ast.Load()):
            return [scalar]  # A scalar broadcasts.
        case ast.Subscript(ast.Dict(keys, values), ast.Constant(wanted), ast.Load()):
            found = (v for k, v in zip(keys, values, strict=True) if isinstance(k, ast.Constant) and k.value == wanted)
            return [next(found, node)]
        case ast.AugAssign(_, ast.Add() | ast.Sub(), ast.Constant(0)):
            return []
        case ast.Assign([ast.Name(target)], ast.Name(value)) if target == value:
            return []
        case ast.Expr(value) if isinstance(value, ast.Name) or is_literal(value):
            return []
    return [node]


def _arithmetic(node: ast.BinOp) -> ast.expr:
    match node.left, node.op, node.right:
        case ast.Constant(left), op, ast.Constant(right):
            return _computed(op, left, right) or node
        case (kept, ast.Add() | ast.Sub(), ast.Constant(0)) | (ast.Constant(0), ast.Add(), kept):
            return kept
        case (kept, ast.Mult() | ast.FloorDiv(), ast.Constant(1)) | (ast.Constant(1), ast.Mult(), kept):
            return kept
        case (_, ast.Mult(), ast.Constant(0)) | (ast.Constant(0), ast.Mult() | ast.FloorDiv() | ast.Mod(), _):
            return ast.Constant(0)
    return node


def _computed(op: ast.AST, left: object, right: object) -> ast.expr | None:
    numbers = isinstance(left, int | float) and isinstance(right, int | float)
    if type(op) not in _OPERATORS or not (numbers or isinstance(op, ast.Eq | ast.NotEq)):
        return None
    try:
        value = _OPERATORS[type(op)](left, right)
    except (ArithmeticError, TypeError):
        return None
    if value != value or len(repr(value)) > _LONGEST_NUMBER:
        return None
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)
