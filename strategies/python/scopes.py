"""An index of one syntax tree: each node's parent and scope, and each variable's bindings and uses."""

import ast
import builtins
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .syntax import Atom, Comprehension, Definition, Leaf, Loop, N, bound_name, dotted

_GIVEN = {*dir(builtins), "__file__", "__class__", "__builtins__", "__path__"}
# Made once: a union that is written in place is built again for each node.
_DECLARATION = ast.Global | ast.Nonlocal
_HAS_OWN_BODY = Definition | ast.Lambda  # The decorators, defaults and bases of these belong to the scope around them.
_BINDS_ITS_NAME = Definition | ast.ExceptHandler | ast.MatchAs | ast.MatchStar


@dataclass(eq=False)
class Variable:
    name: str
    scope: ast.AST
    bindings: list[ast.AST] = field(default_factory=list)
    uses: list[ast.Name] = field(default_factory=list)  # `x += 1` is a binding and a use


class Index:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.order: dict[ast.AST, int] = {}  # This numbers every node, parents first.
        self.parent: dict[ast.AST, ast.AST] = {}
        self.scope: dict[ast.AST, ast.AST] = {}
        self.variables: dict[tuple[ast.AST, str], Variable] = {}
        self.variable: dict[ast.AST, Variable] = {}  # This gives the variable of each binding and use.
        self._declared: dict[tuple[ast.AST, str], ast.Global | ast.Nonlocal] = {}
        self._kinds: dict[type, list[Any]] = {}
        self._digests: dict[ast.AST, int] = {}
        self._visit(tree, tree)
        homes = {node: (self._home(node, name), name) for node in self.order if (name := _binds(node))}
        for node in sorted(homes, key=lambda node: homes[node] in self._declared):  # `nonlocal` looks among the others
            scope, name = homes[node]
            outer = self.look_up(name, scope) if (scope, name) in self._declared else None
            self.variable[node] = outer or self.variables.setdefault((scope, name), Variable(name, scope))
            self.variable[node].bindings.append(node)
        self._reads = [node for node in self.every(ast.Name) if self._is_read(node)]
        for use in self._reads:
            if variable := self.look_up(use.id, self.scope[use]):
                self.variable[use] = variable
                variable.uses.append(use)

    def every(self, kind: type[N]) -> list[N]:
        if kind not in self._kinds:
            self._kinds[kind] = [node for node in self.order if isinstance(node, kind)]
        return self._kinds[kind]

    def above(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parent[node]
        return node

    def look_up(self, name: str, scope: ast.AST) -> Variable | None:
        start = scope
        while True:
            if (scope is start or not isinstance(scope, ast.ClassDef)) and (scope, name) in self.variables:
                return self.variables[scope, name]
            if scope is self.tree:
                return None
            scope = self.scope[scope]

    def definition(self, variable: Variable) -> ast.Assign | None:
        """The statement `variable = ...`, where that is all that binds it."""
        statement = self.parent[variable.bindings[0]]
        return statement if isinstance(statement, ast.Assign) and statement.targets == variable.bindings else None

    def is_library(self, node: ast.AST) -> bool:
        """Whether it is a builtin, an imported name or an attribute of one."""
        while isinstance(node, ast.Attribute):
            node = node.value
        variable = self.variable.get(node)
        return isinstance(node, ast.Name) and (not variable or isinstance(variable.bindings[0], ast.alias))

    def qualified(self, node: ast.AST) -> str:
        """`torch.nn.Linear` for `nn.Linear`; nothing for what is not imported."""
        if isinstance(node, ast.Attribute):
            return f"{base}.{node.attr}" if (base := self.qualified(node.value)) else ""
        alias = self.variable[node].bindings[0] if node in self.variable else None
        if not isinstance(alias, ast.alias):
            return ""
        if isinstance(statement := self.parent[alias], ast.ImportFrom):
            return f"{statement.module}.{alias.name}"
        return alias.name if alias.asname else bound_name(alias)

    def place(self, node: ast.AST) -> str:
        """The name of the function or class around it, which outlasts edits."""
        named = (outer for outer in self.above(node) if isinstance(outer, Definition))
        return next((outer.name for outer in named), "")

    def digest(self, node: ast.AST) -> int:
        """Equal for nodes that read alike."""
        if node not in self._digests:
            parts: list[object] = [type(node).__name__]
            for key, value in ast.iter_fields(node):
                for item in value if isinstance(value, list) else [value]:
                    parts.append((key, self.digest(item) if isinstance(item, ast.AST) else repr(item)))
            self._digests[node] = hash(tuple(parts))
        return self._digests[node]

    @cached_property
    def unbound(self) -> set[str]:
        """The names that are read where nothing can have bound them."""
        return {use.id for use in self._reads if not self._is_bound(use)}

    @cached_property
    def members(self) -> set[str]:
        """The attributes that the program's classes define."""
        stored = {node.attr for node in self.every(ast.Attribute) if isinstance(node.ctx, ast.Store)}
        return stored | {name for scope, name in self.variables if isinstance(scope, ast.ClassDef)}

    @cached_property
    def own_reads(self) -> set[str]:
        reads = (node for node in self.every(ast.Attribute) if isinstance(node.ctx, ast.Load))
        return {node.attr for node in reads if dotted(node.value) == "self"}

    def _visit(self, node: ast.AST, scope: ast.AST) -> None:
        self.order[node], self.scope[node] = len(self.order), scope
        if isinstance(node, Atom):
            return
        if isinstance(node, _DECLARATION):
            self._declared.update({(scope, name): node for name in node.names})
        elif isinstance(node, Comprehension):
            scope = node
        for key, value in ast.iter_fields(node):
            inner = node if key == "body" and isinstance(node, _HAS_OWN_BODY) else scope
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and not isinstance(child, Leaf):
                    self.parent[child] = node
                    self._visit(child, inner)

    def _home(self, node: ast.AST, name: str) -> ast.AST:
        if isinstance(node, ast.arg):
            return self.parent[self.parent[node]]
        scope = self.scope[node]
        while isinstance(scope, Comprehension) and isinstance(self.parent[node], ast.NamedExpr):
            scope = self.scope[scope]
        return self.tree if isinstance(self._declared.get((scope, name)), ast.Global) else scope

    def _is_read(self, node: ast.Name) -> bool:
        return not isinstance(node.ctx, ast.Store) or isinstance(self.parent[node], ast.AugAssign)

    def _is_bound(self, use: ast.Name) -> bool:
        variable = self.variable.get(use)
        if not variable or all(isinstance(self.parent[node], ast.AugAssign) for node in variable.bindings):
            return use.id in _GIVEN
        if variable.scope is not self.scope[use] or isinstance(variable.scope, Comprehension | ast.ClassDef):
            return True
        statement = self.statement(use)
        for binding in variable.bindings:
            if self.scope[binding] is not variable.scope:
                return True
            if self.statement(binding) is statement and isinstance(statement, ast.Assign | ast.AugAssign):
                continue  # It reads before it binds.
            if self.order[self.statement(binding)] <= self.order[statement] or self._may_wait(use, binding):
                return True
        return variable.scope is self.tree and use.id in _GIVEN

    def _may_wait(self, use: ast.Name, binding: ast.AST) -> bool:
        """Whether a branch can keep it from being read until a later turn of a loop around both."""
        looped = any(isinstance(outer, Loop) and outer in self.above(use) for outer in self.above(binding))
        return looped and any(isinstance(outer, ast.If) for outer in self.above(use))


def _binds(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else None
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.alias):
        return bound_name(node) if node.name != "*" else None
    if isinstance(node, ast.MatchMapping):
        return node.rest
    return node.name if isinstance(node, _BINDS_ITS_NAME) else None
