"""Which definitions nothing needs: imports, functions, classes, methods, assignments and parameters."""

import ast
from collections import defaultdict
from collections.abc import Collection

from . import dialects
from .rebuilding import Changes
from .scopes import Index
from .sites import free_parameters, functions, sites, without_parameter
from .syntax import Definition, dotted, has_call, is_future

# A key is (function or class, variable) or (".", attribute). Made of names, it means the same after an edit.
Key = tuple[str, str]

_Defining = ast.alias | Definition | ast.Assign | ast.AugAssign | ast.AnnAssign


class Liveness:
    def __init__(self, index: Index, calls: bool = True) -> None:
        """With `calls`, an assignment is a mere definition even if it calls something."""
        self.index, self._calls = index, calls
        self.gives: dict[ast.AST, set[Key]] = {}
        self._needs: dict[ast.AST | None, set[Key]] = defaultdict(set)
        self.givers: dict[Key, list[ast.AST]] = defaultdict(list)
        owners: dict[ast.AST | None, ast.AST | None] = {None: None}
        for node in index.order:
            if keys := isinstance(node, _Defining) and self._defined(node):
                self.gives[node] = keys
                for key in keys:
                    self.givers[key].append(node)
            owner = owners[node] = node if keys else owners[index.parent.get(node)]
            if isinstance(node, ast.Name) and node in index.variable and not isinstance(node.ctx, ast.Store):
                self._needs[owner].add(self.key(node))
            elif isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Store):
                self._needs[owner].add((".", node.attr))

    def key(self, node: ast.AST) -> Key:
        variable = self.index.variable[node]
        if isinstance(variable.scope, ast.ClassDef):
            return ".", variable.name
        return getattr(variable.scope, "name", ""), variable.name

    def dead(self, kept: Collection[Key] = ()) -> list[ast.AST]:
        live: set[ast.AST] = set()
        waiting = [*kept, *self._needs[None]]
        while waiting:
            for node in self.givers[waiting.pop()]:
                if node not in live:
                    live.add(node)
                    waiting += self._needs[node]
        return [node for node in self.gives if node not in live]

    def loose_ends(self) -> set[Key]:
        """The dead names that keep all other dead definitions in place."""
        needed = {key for node, keys in self._needs.items() for key in keys if not node or key not in self.gives[node]}
        ends = {key for node in self.dead() for key in self.gives[node] if not self.gives[node] & needed}
        return ends | {key for node in self.dead(ends) for key in self.gives[node]}

    def idle_parameters(self) -> dict[Key, Changes]:
        found: dict[Key, Changes] = {}
        for function in functions(self.index):
            idle = [arg for arg in free_parameters(self.index, function) if not self.index.variable[arg].uses]
            if idle and (known := sites(self.index, function)):
                found |= {self.key(arg): without_parameter(function, arg, known) for arg in idle}
        return found

    def _defined(self, node: _Defining) -> set[Key]:
        if isinstance(node, ast.alias):
            return set() if is_future(self.index.parent[node]) or node.name == "*" else {self.key(node)}
        member = isinstance(self.index.parent[node], ast.ClassDef)
        if isinstance(node, Definition):
            implicit = member and (node.name.startswith("__") or node.name in dialects.CALLED_BY_FRAMEWORKS)
            return set() if implicit else {self.key(node)}
        if member or (not self._calls and has_call(node)):
            return set()
        whole = node.targets if isinstance(node, ast.Assign) else [node.target]
        targets = [part for target in whole for part in (target.elts if isinstance(target, ast.Tuple) else [target])]
        if all(isinstance(target, ast.Name) for target in targets):
            return {self.key(target) for target in targets}
        own = [target for target in targets if isinstance(target, ast.Attribute) and dotted(target.value) == "self"]
        return {(".", target.attr) for target in own} if own == targets else set()
