"""Make integers smaller. Sizes must agree with each other, so equal ones change together."""

import ast
from collections.abc import Iterator

from reducer.contracts import Constraint, Pace

from .. import dialects
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from .operands import names_target


def equal_integers(index: Index) -> dict[int, list[ast.Constant]]:
    groups: dict[int, list[ast.Constant]] = {}
    for node in index.every(ast.Constant):
        if type(node.value) is int and not names_target(index, node):
            groups.setdefault(node.value, []).append(node)
    return groups


def numbers(index: Index) -> Iterator[Rewrite]:
    for value, nodes in sorted(equal_integers(index).items(), reverse=True):
        for smaller in sorted({1, dialects.SMALLEST_TILE, value // 2}):
            if 0 < smaller < value:
                yield Rewrite(nodes[0], dict.fromkeys(nodes, ast.Constant(smaller)), (value, smaller), by_label=True)
    for node in index.every(ast.Constant):
        if isinstance(node.value, float):
            yield Rewrite(node, {node: ast.Constant(1)})


NUMBERS = rewriting("numbers", numbers, Pace.EACH, changes=Constraint.MEANING)
