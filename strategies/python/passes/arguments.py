"""Drop arguments of calls and items of tuples, lists and dicts; pass a keyword by position."""

import ast
from collections.abc import Iterator

from reducer.contracts import Pace

from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..sites import functions, sites
from ..syntax import callee, is_kernel, is_literal, parameters
from .operands import names_target


def _bound(index: Index) -> set[ast.AST]:
    """Arguments of the program's own functions. These go with their parameters.

    A kernel's tensors also keep their device: the compiler does not look at it, but a real launch does.
    """
    launches = any(map(is_kernel, index.tree.body))
    found: set[ast.AST] = {keyword for keyword in index.every(ast.keyword) if launches and keyword.arg == "device"}
    for function in functions(index):
        own = {parameter.arg for parameter in parameters(function)}
        for site in sites(index, function):
            found.update(node for name, given in site.arguments.items() if name in own for node in given.nodes)
    return found


def options(index: Index) -> Iterator[Rewrite]:
    """Keywords, all of one name at a time: they are mostly optional, and mostly alike in that."""
    bound = _bound(index)
    groups: dict[str | None, list[ast.keyword]] = {}
    for keyword in index.every(ast.keyword):
        if keyword not in bound and not names_target(index, keyword.value):
            groups.setdefault(keyword.arg, []).append(keyword)
    for name, group in groups.items():
        along = groups.get("other", []) if name == "mask" else []  # it says what a masked load gives
        yield Rewrite(group[0], {keyword: [] for keyword in group + along}, name, by_label=True)


def arguments(index: Index) -> Iterator[Rewrite]:
    bound = _bound(index)
    for node in index.order:
        if not isinstance(node, ast.Call | ast.Tuple | ast.List | ast.Set | ast.Dict) or names_target(index, node):
            continue
        if isinstance(node, ast.Call):
            # A library's earlier arguments cannot go alone, unless they are a row of sizes.
            sizes = len(node.args) > 2 and all(map(is_literal, node.args))
            last = node.args if sizes else node.args[1:][-1:]
            for part in (*node.keywords, *last):
                if part not in bound and not names_target(index, part.value if isinstance(part, ast.keyword) else part):
                    yield Rewrite(part, {part: []}, callee(node))
        elif isinstance(node, ast.Tuple | ast.List | ast.Set) and _may_lose_items(node):
            # Rows of numbers in one call are a shape and its offsets or strides, which must keep one length.
            beside = ast.iter_child_nodes(index.parent[node]) if isinstance(index.parent[node], ast.Call) else ()
            rows = [row for row in beside if isinstance(row, ast.Tuple | ast.List) and len(row.elts) == len(node.elts)]
            if rows and rows[0] is not node:
                continue  # the first row lists the edits for all
            for at, part in reversed(list(enumerate(node.elts))):
                yield Rewrite(part, {part: [], **{row.elts[at]: [] for row in rows}}, len(node.elts))
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key and key not in bound:
                    yield Rewrite(key, {key: [], value: []})


def positions(index: Index) -> Iterator[Rewrite]:
    bound = _bound(index)
    for call in index.every(ast.Call):
        # Among several, the names are what tells a reader which is which.
        keyword = call.keywords[0] if len(call.keywords) == 1 and callee(call) else None
        if keyword and keyword not in bound and keyword.arg not in (None, "device", "dtype", "options"):
            yield Rewrite(keyword, {call: ast.Call(call.func, [*call.args, keyword.value], [])}, callee(call))


def _may_lose_items(node: ast.Tuple | ast.List | ast.Set) -> bool:
    """Not `[:, None]`: dropping a part of that is dropping the whole, which another pass does."""
    axis = len(node.elts) == 2 and any(isinstance(part, ast.Slice) for part in node.elts)
    return len(node.elts) > 1 and not axis and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


OPTIONS = rewriting("keywords", options, Pace.HALVE, shortcut=True)
ARGUMENTS = rewriting("arguments", arguments, Pace.EACH)
BY_POSITION = rewriting("keywords by position", positions, Pace.EACH)
