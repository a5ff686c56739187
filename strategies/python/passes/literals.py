"""Shorten long lists, tables and strings by halves."""

import ast
from collections.abc import Iterator

from reducer.contracts import Constraint, Pace

from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..sites import bound_arguments

MANY_ITEMS = 8  # The items of a shorter literal are tried one by one, with the arguments of calls.
LONG_TEXT = 32
PIECES = (2, 4, 8)  # A long string is cut into this many pieces, of which one goes.


def is_long(node: ast.AST) -> bool:
    parts = node.values if isinstance(node, ast.Dict) else getattr(node, "elts", ())
    return len(parts) > MANY_ITEMS and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def items(index: Index) -> Iterator[Rewrite]:
    literals = list(filter(is_long, index.order))
    bound = bound_arguments(index) if literals else set()  # An entry of a kernel's signature goes with its parameter.
    for node in literals:
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            yield from (Rewrite(key, {key: [], value: []}) for key, value in pairs if key and key not in bound)
        elif isinstance(node, ast.List | ast.Tuple | ast.Set):
            yield from (Rewrite(item, {item: []}) for item in node.elts)


def strings(index: Index) -> Iterator[Rewrite]:
    for node in index.every(ast.Constant):
        if isinstance(text := node.value, str | bytes) and len(text) > LONG_TEXT:
            for count in PIECES:
                for piece in range(count):
                    start, end = len(text) * piece // count, len(text) * (piece + 1) // count
                    rest = text[:start] + text[end:]  # type: ignore[operator]
                    yield Rewrite(node, {node: ast.Constant(rest)}, (count, piece))


ITEMS = rewriting("items", items, Pace.HALVE)
STRINGS = rewriting("strings", strings, Pace.CHOOSE, changes=Constraint.MEANING)
