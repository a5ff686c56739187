"""Copy a syntax tree with some nodes replaced, and mend what that leaves malformed."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any, cast

from .folding import fold
from .syntax import Atom, Leaf, N, changed

# A node, and what stands in its place: another, several or none. These may hold nodes that are replaced in turn.
Changes = Mapping[Any, ast.AST | Sequence[ast.AST]]


def rebuild(node: N, changes: Changes) -> N:
    return cast(N, _Copier(changes).copy(node)[0])


def copied(node: N) -> N:
    """For a replacement that must outlast a change to the node itself."""
    return rebuild(node, {})


def rebuild_all(nodes: Sequence[N], changes: Changes) -> list[N]:
    copier = _Copier(changes)
    return [cast(N, new) for node in nodes for new in copier.copy(node)]


class _Copier:
    def __init__(self, changes: Changes) -> None:
        self.changes = dict(changes)
        self.made = 0

    def copy(self, node: ast.AST) -> list[ast.AST]:
        if node in self.changes:
            self.made += 1
            # It is taken out, so that a replacement can hold the node that it replaces.
            change = self.changes.pop(node)
            copies = [new for part in ([change] if isinstance(change, ast.AST) else change) for new in self.copy(part)]
            self.changes[node] = change
            return copies
        new, before = changed(node), self.made
        if isinstance(node, Atom):
            return [new]
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                items: list[object] = []
                for item in value:
                    items += self.copy(item) if isinstance(item, ast.AST) else [item]
                setattr(new, field, items)
            elif isinstance(value, ast.AST) and not isinstance(value, Leaf):
                setattr(new, field, next(iter(self.copy(value)), None))
        if self.made == before:
            return [new]
        if isinstance(node, ast.arguments) and isinstance(new, ast.arguments):
            # Keyword-only parameters and their defaults are two lists of one length.
            kept = zip(node.kwonlyargs, node.kw_defaults, strict=True)
            new.kw_defaults = [value and self.copy(value)[0] for arg, value in kept if self.changes.get(arg) != []]  # type: ignore[misc]
        return _mend(new)


def _mend(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Import | ast.ImportFrom) and not node.names:
        return []
    for field in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(node, field, None), list):
            block[:] = [statement for statement in block if not isinstance(statement, ast.Pass)]
            if field == "body" and not block and not isinstance(node, ast.Module):
                block.append(ast.Pass())
    if isinstance(node, ast.Try) and not node.handlers and not node.finalbody:
        return [*node.body, *node.orelse]
    return fold(node)
