"""Passes that use what one traced run showed: drop what never ran, and write in values that never varied."""

import ast
from collections.abc import Iterator
from typing import Any

from reducer.contracts import Constraint, Pace, Pass
from reducer.contracts.tracing import Trace

from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..script import Script
from ..syntax import Function, dotted, expression, is_kernel, root


def never_ran(script: Script, trace: Trace) -> Pass[Any, Any]:
    lines = trace.lines.get(script.name, frozenset())

    def ran(*block: ast.stmt) -> bool:
        return bool(block) and not lines.isdisjoint(range(block[0].lineno, (block[-1].end_lineno or 0) + 1))

    def cuts(index: Index) -> Iterator[Rewrite]:
        if index is not script.index or not lines:  # Line numbers mean nothing on another text.
            return
        for node in index.every(ast.stmt):
            parent, scope = index.parent[node], index.scope[node]
            # A compiler reads the bodies that Python never enters.
            entered = not isinstance(scope, Function) or ran(*scope.body)
            if not entered or any(map(is_kernel, index.above(node))) or isinstance(node, ast.Global | ast.Nonlocal):
                continue
            if not ran(node) and (not isinstance(parent, ast.stmt) or ran(parent)):
                yield Rewrite(node, {node: []})
            elif isinstance(node, ast.If) and ran(node) and not (ran(*node.body) and ran(*node.orelse)):
                yield Rewrite(node, {node: node.body if ran(*node.body) else node.orelse})

    return rewriting("never ran", cuts, Pace.HALVE, shortcut=True, exact=True)


def recorded_values(trace: Trace) -> Pass[Any, Any]:
    def replacements(index: Index) -> Iterator[Rewrite]:
        groups: dict[tuple[str, str], list[ast.expr]] = {}
        for node in index.every(ast.expr):
            key, variable = (index.place(node), dotted(node)), index.variable.get(root(node))
            read = isinstance(getattr(node, "ctx", None), ast.Load)
            if read and key in trace.values and variable and len(variable.bindings) == 1:
                groups.setdefault(key, []).append(node)
        for key, nodes in groups.items():
            yield Rewrite(nodes[0], dict.fromkeys(nodes, expression(trace.values[key])), key, by_label=True)

    return rewriting("recorded values", replacements, Pace.HALVE, shortcut=True, exact=True, changes=Constraint.MEANING)
