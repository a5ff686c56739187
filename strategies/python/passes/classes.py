"""Unwrap a class that is made once: its methods become functions, and its attributes variables."""

import ast
from collections.abc import Iterator
from typing import Any

from reducer.contracts import Pace

from .. import dialects
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..sites import sites
from ..syntax import assign, callee, changed, defaults, dotted, fresh, name, parameters


def classes(index: Index) -> Iterator[Rewrite]:
    claimed: set[str] = set()  # Several classes may be unwrapped at once, so no two may be given the same name.
    for node in index.tree.body:
        if isinstance(node, ast.ClassDef) and len(uses := index.variable[node].uses) == 1:
            made = index.parent[uses[0]]
            if isinstance(made, ast.Call) and made.func is uses[0] and node not in index.above(made):
                yield Rewrite(node, _unwrapped(index, node, made, claimed), (node.name, len(node.body)), by_label=True)


def _unwrapped(index: Index, owner: ast.ClassDef, made: ast.Call, claimed: set[str]) -> dict[ast.AST, Any]:
    methods = {node.name: node for node in owner.body if isinstance(node, ast.FunctionDef) and parameters(node)}
    selves = [use for method in methods.values() for use in index.variable[parameters(method)[0]].uses]
    instance = index.parent[made]
    if isinstance(instance, ast.Assign) and instance.targets[0] in index.variable:
        selves += index.variable[instance.targets[0]].uses
    members = [node for use in (*selves, made) if isinstance(node := index.parent[use], ast.Attribute)]
    taken = {variable.name for variable in index.variables.values() if variable.scope is not owner}
    words = dict.fromkeys([*methods, *(member.attr for member in members)])
    new = {word: fresh(dialects.ENTRY_METHODS.get(word, word), taken | claimed) for word in words}
    claimed |= set(new.values())

    changes: dict[ast.AST, Any] = {member: ast.Name(new[member.attr], member.ctx) for member in members}
    changes[made] = next((name(new[entry]) for entry in dialects.ENTRY_METHODS if entry in methods), ast.Constant(None))
    changes |= {parameters(method)[0]: [] for method in methods.values()}
    changes[owner] = [changed(method, name=new[word]) for word, method in methods.items() if word != "__init__"]

    fields = [node for node in owner.body if isinstance(node, ast.AnnAssign)]
    given: dict[str, ast.expr] = {dotted(node.target): node.value for node in fields if node.value}
    given |= dict(zip((dotted(node.target) for node in fields), made.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in made.keywords if keyword.arg}
    setup: list[ast.stmt] = [assign(new[word], value) for word, value in given.items() if word in new]
    if start := methods.get("__init__"):
        passed = {word: given.value for site in sites(index, start) for word, given in site.arguments.items()}
        setup = [assign(word, value) for word, value in {**defaults(start), **passed}.items()]
        setup += (line for line in start.body if not any(callee(node) == "super" for node in ast.walk(line)))
    statement = index.statement(made)
    top = next(node for node in (statement, *index.above(statement)) if index.parent[node] is index.tree)
    changes[top] = [*setup, top]
    return changes


CLASSES = rewriting("classes", classes, Pace.EACH, exact=True)
