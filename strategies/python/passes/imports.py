"""Reach a library through an import that is there anyway, and drop the import that this makes needless."""

import ast
from collections.abc import Iterator

from reducer.contracts import Pace

from .. import dialects
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import bound_name, expression


def imports(index: Index) -> Iterator[Rewrite]:
    aliases = [alias for alias in index.every(ast.alias) if alias.name != "*"]
    for alias in aliases:
        variable, full = index.variable[alias], index.qualified(alias)
        twins = [other for other in variable.bindings if index.digest(other) == index.digest(alias)]
        if alias is not twins[0]:
            yield Rewrite(alias, {alias: []})
        parents = [other for other in aliases if full.startswith(index.qualified(other) + ".")]
        # `tl` and `cute` are how these languages are written, whatever they cost.
        if parents and len(variable.bindings) == 1 and not (alias.asname or full in dialects.USUAL_MODULES):
            parent = max(parents, key=lambda other: len(index.qualified(other)))
            path = expression(bound_name(parent) + full.removeprefix(index.qualified(parent)))
            yield Rewrite(alias, {alias: [], **dict.fromkeys(variable.uses, path)})


IMPORTS = rewriting("imports", imports, Pace.EACH, exact=True)
