"""Write a value where it is used, when it is used once."""

import ast
from bisect import bisect_left
from collections.abc import Iterator

from reducer.contracts import Pace

from ..printing import WIDTH
from ..rewrites import Rewrite, rewriting
from ..scopes import Index, Variable
from ..syntax import has_call


def temporaries(index: Index) -> Iterator[Rewrite]:
    reached = {node: uses for each in index.variables.values() for node, uses in _reached(index, each).items()}
    grown: dict[ast.AST, int] = {}  # What each statement gains if all the earlier edits are made.

    def width(node: ast.AST) -> int:
        return len(ast.unparse(node).partition("\n")[0]) + grown.get(node, 0)

    for statement in index.every(ast.Assign):
        variable = index.variable.get(statement.targets[0])
        if not variable or len(statement.targets) > 1 or isinstance(variable.scope, ast.ClassDef):
            continue
        uses = reached.get(statement.targets[0])
        if not uses or not all(isinstance(use.ctx, ast.Load) for use in uses):
            continue
        if has_call(statement.value) and (len(uses) > 1 or index.scope[uses[0]] is not variable.scope):
            continue
        user, gain = index.statement(uses[0]), width(statement) - 2 * len(variable.name) - len(" = ")
        if len(uses) <= 2 and width(user) + gain <= WIDTH:  # Past that width, the name is worth its tokens.
            grown[user] = grown.get(user, 0) + gain
            yield Rewrite(statement, {statement: [], **dict.fromkeys(uses, statement.value)})


def _reached(index: Index, variable: Variable) -> dict[ast.AST, list[ast.Name]]:
    """The uses that see each binding. None are given where a branch or loop leaves that open."""
    if len(variable.bindings) == 1:
        return {variable.bindings[0]: variable.uses}
    bindings = [node for node in variable.bindings if not isinstance(node, ast.arg)]
    if any(index.parent[index.statement(node)] is not variable.scope for node in bindings):
        return {}

    def position(node: ast.AST) -> int:
        return index.order[index.statement(node)]

    reached: dict[ast.AST, list[ast.Name]] = {}
    for use in variable.uses:
        if earlier := bisect_left(bindings, position(use), key=position):
            reached.setdefault(bindings[earlier - 1], []).append(use)
    return reached


TEMPORARIES = rewriting("temporaries", temporaries, Pace.HALVE, exact=True)
