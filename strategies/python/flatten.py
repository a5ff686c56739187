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
from .syntax import Definition, Function, Import, changed, dotted, fresh, module

_NAME_FIELDS: dict[type, str] = {ast.alias: "asname", ast.MatchMapping: "rest"}
_MAIN_ONLY = ("__name__ ==", "__name__ in")


@dataclass(frozen=True)
class Module:
    """What a name is bound to, where that is a local module or a package with no file of its own."""

    path: str  # It lacks `.py` or `/__init__.py`.


def flatten(scripts: Mapping[str, Script], entry: str) -> ast.Module:
    return _Flattener(scripts, entry).joined()


class _Flattener:
    def __init__(self, scripts: Mapping[str, Script], entry: str) -> None:
        self.scripts, self.entry = scripts, entry
        self.folders = {str(folder) for file in scripts for folder in PurePosixPath(file).parents}
        self.indexes: dict[str, Index] = {}
        self._load(entry, set())
        self.names: dict[Variable, str] = {}
        self._choose_names()

    def joined(self) -> ast.Module:
        body = [statement for file in self.indexes for statement in self._rewritten(file).body]
        # An import may read what a statement before it set in the environment, so none moves past such a one.
        barrier = next((at for at, statement in enumerate(body) if _is_setting(statement)), len(body))
        imports = {ast.unparse(node): node for node in body[:barrier] if isinstance(node, Import)}
        rest = (node for node in body if not isinstance(node, Import) or ast.unparse(node) not in imports)
        return module([*imports.values(), *rest])

    def _load(self, file: str, begun: set[str]) -> None:
        begun.add(file)
        for other in imported_files(self.scripts[file].tree, file, self.scripts.__contains__):
            if other not in begun:
                self._load(other, begun)
        self.indexes[file] = self.scripts[file].index

    def _choose_names(self) -> None:
        """Two modules may use one name for different things, and a function may use it for a third."""
        meanings: dict[str, object] = {}
        every = [(file, index, each) for file, index in self.indexes.items() for each in index.variables.values()]
        inner = {  # `size = module.size` must not become `size = size`
            node.attr
            for index in self.indexes.values()
            for node in index.every(ast.Attribute)
            if any(isinstance(outer, Function) and (outer, node.attr) in index.variables for outer in index.above(node))
        }
        for file, index, variable in every:
            if variable.scope is index.tree and self._target(file, variable) is variable:
                meaning = index.qualified(variable.bindings[0]) or variable
                taken = {name for name, other in meanings.items() if other != meaning}
                self.names[variable] = fresh(variable.name, taken | (inner if meaning is variable else set()))
                meanings[self.names[variable]] = meaning

    def _find(self, name: str, file: str, level: int) -> Module | None:
        def exists(path: str) -> bool:
            return path in self.scripts or path.removesuffix("/__init__.py") in self.folders

        found = locate(name, file, self.scripts.__contains__, level)
        if not found and (level or any(f"/{name.replace('.', '/')}/" in other for other in self.indexes)):
            found = locate(name, file, exists, level) or locate(name, f"{file.partition('/')[0]}/_", exists)
        return Module(found.removesuffix("/__init__.py").removesuffix(".py")) if found else None

    def _target(self, file: str, variable: Variable, depth: int = 0) -> Variable | Module:
        alias = variable.bindings[0]
        if not isinstance(alias, ast.alias) or depth > len(self.indexes):
            return variable
        statement = self.indexes[file].parent[alias]
        if isinstance(statement, ast.ImportFrom):
            source = self._find(statement.module or "", file, statement.level)
            return (source and self._member(source, alias.name, depth + 1, variable)) or variable
        return self._find(alias.name if alias.asname else variable.name, file, 0) or variable

    def _member(self, source: Module, name: str, depth: int = 0, asker: object = None) -> Variable | Module | None:
        for file in (f"{source.path}/__init__.py", f"{source.path}.py"):
            index = self.indexes.get(file)
            found = index and (index.look_up(name, index.tree) or self._starred(file, name, depth))
            if isinstance(found, Variable) and found is not asker:
                return self._target(file, found, depth) if index and found.scope is index.tree else found
        path = f"{source.path}/{name}"
        return Module(path) if f"{path}.py" in self.scripts or path in self.folders else None

    def _starred(self, file: str, name: str, depth: int = 0) -> Variable | Module | None:
        for node in self.indexes[file].every(ast.ImportFrom) if depth <= len(self.indexes) else ():
            source = self._find(node.module or "", file, node.level) if node.names[0].name == "*" else None
            if found := source and self._member(source, name, depth + 1):
                return found
        return None

    def _rewritten(self, file: str) -> ast.Module:
        index = self.indexes[file]
        changes: dict[ast.AST, Any] = {}
        for node in index.order:
            variable = index.variable.get(node)
            if isinstance(node, ast.Name):
                target = self._target(file, variable) if variable else self._starred(file, node.id)
                whole: ast.Name | ast.Attribute = node
                while isinstance(target, Module) and isinstance(outer := index.parent[whole], ast.Attribute):
                    whole, target = outer, self._member(target, outer.attr)
                if isinstance(target, Variable) and target in self.names:
                    changes[whole] = ast.Name(self.names[target], whole.ctx)
            elif isinstance(node, ast.alias) and self._is_local(file, node):
                changes[node] = []
            elif variable in self.names and (new := self.names[variable]) != variable.name:
                changes[node] = changed(node, **{_NAME_FIELDS.get(type(node), "name"): new})
            elif isinstance(node, ast.Global):
                changes[node] = ast.Global([self._global_name(file, name) for name in node.names])
            elif isinstance(node, ast.If) and file != self.entry and ast.unparse(node.test).startswith(_MAIN_ONLY):
                changes[node] = node.orelse
        return rebuild(index.tree, changes)

    def _is_local(self, file: str, alias: ast.alias) -> bool:
        index = self.indexes[file]
        statement, variable = index.parent[alias], index.variable.get(alias)
        if isinstance(statement, ast.ImportFrom) and self._find(statement.module or "", file, statement.level):
            return True
        return variable is not None and self._target(file, variable) is not variable

    def _global_name(self, file: str, name: str) -> str:
        index = self.indexes[file]
        variable = index.look_up(name, index.tree)
        target = variable and self._target(file, variable)
        return self.names.get(target, name) if isinstance(target, Variable) else name


def _is_setting(statement: ast.stmt) -> bool:
    return not isinstance(statement, Definition) and any(
        dotted(node) in ("os.environ", "sys.path") for node in ast.walk(statement)
    )
