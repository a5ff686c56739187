"""Join a script and the local modules that it imports into one file, each module before its first importer."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from .modules import imported_files, locate
from .rebuilding import rebuild
from .scopes import Index, Variable
from .script import Script
from .syntax import Function, Import, dotted, fresh


@dataclass(frozen=True)
class Module:
    """What a name is bound to, where that is a local module or a package with no file of its own."""

    path: str  # without `.py` or `/__init__.py`


def flatten(scripts: Mapping[str, Script], entry: str) -> ast.Module:
    return _Flattener(scripts, entry).module()


class _Flattener:
    def __init__(self, scripts: Mapping[str, Script], entry: str) -> None:
        self.scripts, self.entry = scripts, entry
        self.folders = {str(folder) for file in scripts for folder in PurePosixPath(file).parents}
        self.indexes: dict[str, Index] = {}
        self._load(entry, set())
        self.names: dict[Variable, str] = {}
        self._choose_names()

    def module(self) -> ast.Module:
        body = [statement for file in self.indexes for statement in self._rewritten(file).body]
        # An import may read what a statement before it set in the environment, so none moves past such a one.
        barrier = next((at for at, statement in enumerate(body) if _is_setting(statement)), len(body))
        imports = {ast.unparse(node): node for node in body[:barrier] if isinstance(node, Import)}
        first = sorted(imports.values(), key=lambda node: getattr(node, "module", "") != "__future__")
        rest = (node for node in body if not isinstance(node, Import) or ast.unparse(node) not in imports)
        return ast.Module([*first, *rest], [])

    def _load(self, file: str, begun: set[str]) -> None:
        begun.add(file)
        for other in imported_files(self.scripts[file].tree, file, self.scripts.__contains__):
            if other not in begun:
                self._load(other, begun)
        self.indexes[file] = self.scripts[file].index

    def _choose_names(self) -> None:
        """Two modules may use one name for different things, and a function may use it for a third."""
        meanings: dict[str, object] = {}
        every = [
            (file, index, variable) for file, index in self.indexes.items() for variable in index.variables.values()
        ]
        inner = {
            variable.name
            for _, index, variable in every
            if isinstance(variable.scope, Function)
            and any(getattr(node, "attr", "") == variable.name for node in ast.walk(variable.scope))
        }
        for file, index, variable in every:
            if variable.scope is index.tree and self._target(file, variable) is variable:
                meaning = index.qualified(variable.bindings[0]) or variable
                taken = {name for name, other in meanings.items() if other != meaning}
                self.names[variable] = fresh(variable.name, taken | (inner if meaning is variable else set()))
                meanings[self.names[variable]] = meaning

    def _find(self, module: str, file: str, level: int) -> Module | None:
        def exists(name: str) -> bool:
            return name in self.scripts or name.removesuffix("/__init__.py") in self.folders

        found = locate(module, file, self.scripts.__contains__, level)
        if not found and (level or any(f"/{module.replace('.', '/')}/" in other for other in self.indexes)):
            found = locate(module, file, exists, level) or locate(module, f"{file.partition('/')[0]}/_", exists)
        return Module(found.removesuffix("/__init__.py").removesuffix(".py")) if found else None

    def _target(self, file: str, variable: Variable, depth: int = 0) -> Variable | Module:
        alias = variable.bindings[0]
        if not isinstance(alias, ast.alias) or depth > len(self.indexes):
            return variable
        statement = self.indexes[file].parent[alias]
        if isinstance(statement, ast.ImportFrom):
            module = self._find(statement.module or "", file, statement.level)
            return (module and self._member(module, alias.name, depth + 1, variable)) or variable
        return self._find(alias.name if alias.asname else variable.name, file, 0) or variable

    def _member(self, module: Module, name: str, depth: int = 0, asker: object = None) -> Variable | Module | None:
        for file in (f"{module.path}/__init__.py", f"{module.path}.py"):
            index = self.indexes.get(file)
            found = index and (index.look_up(name, index.tree) or self._starred(file, name, depth))
            if isinstance(found, Variable) and found is not asker:
                return self._target(file, found, depth) if index and found.scope is index.tree else found
        path = f"{module.path}/{name}"
        return Module(path) if f"{path}.py" in self.scripts or path in self.folders else None

    def _starred(self, file: str, name: str, depth: int = 0) -> Variable | Module | None:
        for node in self.indexes[file].every(ast.ImportFrom) if depth <= len(self.indexes) else ():
            module = self._find(node.module or "", file, node.level) if node.names[0].name == "*" else None
            if found := module and self._member(module, name, depth + 1):
                return found
        return None

    def _rewritten(self, file: str) -> ast.Module:
        index = self.indexes[file]
        changes: dict[ast.AST, Any] = {}
        for node in index.order:
            variable = index.variable.get(node)
            target = self._target(file, variable) if variable else self._starred(file, getattr(node, "id", ""))
            if isinstance(node, ast.alias):
                statement = index.parent[node]
                local = isinstance(statement, ast.ImportFrom) and self._find(
                    statement.module or "", file, statement.level
                )
                if local or target is not variable:
                    changes[node] = []
                elif variable and self.names.get(variable, variable.name) != variable.name:
                    changes[node] = ast.alias(node.name, self.names[variable])
            elif isinstance(node, Function | ast.ClassDef) and variable in self.names:
                changes[node] = renamed = ast.AST.__new__(type(node))
                vars(renamed).update(vars(node), name=self.names[variable])
            elif isinstance(node, ast.Name):
                whole: ast.Name | ast.Attribute = node
                while isinstance(target, Module) and isinstance(outer := index.parent[whole], ast.Attribute):
                    whole, target = outer, self._member(target, outer.attr)
                if isinstance(target, Variable) and target in self.names:
                    changes[whole] = ast.Name(self.names[target], whole.ctx)
            elif (
                isinstance(node, ast.If)
                and file != self.entry
                and dotted(getattr(node.test, "left", node)) == "__name__"
            ):
                changes[node] = []
        return rebuild(index.tree, changes)


def _is_setting(statement: ast.stmt) -> bool:
    return not isinstance(statement, Function | ast.ClassDef) and any(
        dotted(node) in ("os.environ", "sys.path") for node in ast.walk(statement)
    )
