"""Put a constant in the place of a variable or parameter that always holds it."""

import ast
from collections.abc import Iterator
from itertools import combinations

from reducer.contracts import Pace

from .. import dialects
from ..rebuilding import copied
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..sites import free_parameters, functions, sites, without_parameter
from ..syntax import assign, callee, defaults, is_literal, names

MOST_SPELT_OUT = 16  # More copies than this cannot be shorter.


def constants(index: Index) -> Iterator[Rewrite]:
    for variable in index.variables.values():
        statement = index.definition(variable)
        if statement and variable.uses and not isinstance(variable.scope, ast.ClassDef):
            value = statement.value
            if isinstance(value, ast.Call) and callee(value) in dialects.CONSTANT_MARKS and value.args:
                value = value.args[0]
            if _is_constant(index, value) or isinstance(value, ast.Name):
                yield Rewrite(statement, {statement: [], **dict.fromkeys(variable.uses, value)})
    for function in functions(index):
        found = sites(index, function)
        for parameter in free_parameters(index, function) if found else ():
            variable = index.variable[parameter]
            passed = [site.arguments.get(parameter.arg) for site in found]
            values = [given.value if given else defaults(function).get(parameter.arg) for given in passed]
            if not values[0] or len(variable.bindings) > 1 or any(given and not given.is_value for given in passed):
                continue
            if _is_constant(index, values[0]) and len({value and index.digest(value) for value in values}) == 1:
                uses = dict.fromkeys(variable.uses, copied(values[0]))
                changes = {**without_parameter(function, parameter, found), **uses}
                yield Rewrite(parameter, changes, index.digest(values[0]))


def unpackings(index: Index) -> Iterator[Rewrite]:
    """Give each name of `a, b = ...` a statement of its own, or drop those that are not read; spell out `*[a, b]`."""
    for star in index.every(ast.Starred):
        match star.value:
            case ast.Tuple(items) | ast.List(items):
                yield Rewrite(star, {star: items})
            case ast.ListComp(item, [ast.comprehension(iter=ast.Call(ast.Name("range"), [ast.Constant(int(count))]))]):
                if count <= MOST_SPELT_OUT:
                    yield Rewrite(star, {star: [item] * count})
    for node in index.every(ast.Assign):
        if len(node.targets) > 1 or not isinstance(targets := node.targets[0], ast.Tuple):
            continue
        if any(isinstance(target, ast.Starred) for target in targets.elts):
            continue
        read = [
            at for at, target in enumerate(targets.elts) if target not in index.variable or index.variable[target].uses
        ]
        if isinstance(node.value, ast.Tuple) and len(node.value.elts) == len(targets.elts):
            pairs = list(zip(targets.elts, node.value.elts, strict=True))
            swaps = (names(target, ast.Store) & names(later) for (target, _), (_, later) in combinations(pairs, 2))
            if not any(swaps):
                yield Rewrite(node, {node: [assign(*pair) for pair in pairs]})
        elif len(read) == 1:
            part = ast.Subscript(node.value, ast.Constant(read[0]), ast.Load())
            yield Rewrite(node, {node: assign(targets.elts[read[0]], part)})


def _is_constant(index: Index, node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_constant(index, node.left) and _is_constant(index, node.right)
    return is_literal(node) or index.is_library(node)


CONSTANTS = rewriting("constants", constants, Pace.HALVE, exact=True)
UNPACKINGS = rewriting("unpackings", unpackings, Pace.HALVE, exact=True)
