"""Print a syntax tree the way a formatter would: double quotes, blank lines around definitions, long lines wrapped."""

import ast
import re
from contextlib import suppress
from itertools import pairwise

from .syntax import Definition, Import

WIDTH = 110  # A tracker shows this much of a code block without scrolling.
MOST_ROWS = 12  # More items than this share their lines, as in a table of data.
_STRING = "|".join(rf"{quote}(?:\\.|[^\\])*?{quote}" for quote in ('"""', "'''", '"', "'"))
_STRINGS = re.compile(_STRING, re.DOTALL)
_MARKS = re.compile(_STRING + r"|\blambda [\w, *]*:|[][(){},]")  # A lambda's parameters stay on one line.


def render(tree: ast.Module) -> str:
    parts = []
    for before, statement in zip([None, *tree.body], tree.body, strict=False):
        if before and (isinstance(before, Definition) or isinstance(statement, Definition)):
            parts.append("\n\n")
        elif isinstance(before, Import) and not isinstance(statement, Import):
            parts.append("\n")
        text = _STRINGS.sub(_double_quoted, ast.unparse(statement))
        multiline = '"""' in text or "'''" in text
        parts += (
            [text, "\n"] if multiline else (f"{part}\n" for line in text.split("\n") for part in _wrap(_bare(line)))
        )
    return "".join(parts)


def _double_quoted(string: re.Match[str]) -> str:
    text = string[0]
    plain = text[0] == "'" and '"' not in text and "'" not in text[1:-1]
    return f'"{text[1:-1]}"' if plain else text


def _bare(line: str) -> str:
    """A returned tuple needs no parentheses, unless its line must be broken."""
    indent, keyword, value = line.partition("return (")
    if not keyword or indent.strip() or len(line) > WIDTH:
        return line
    bare = f"return {value[:-1]}"
    with suppress(SyntaxError):
        if ast.dump(ast.parse(bare)) == ast.dump(ast.parse(line.strip())):
            return indent + bare
    return line


def _wrap(line: str) -> list[str]:
    """Break the widest outermost bracket: its content on one line if that fits, else one item a line."""
    if len(line) <= WIDTH:
        return [line]
    groups: list[list[int]] = []  # For each outermost bracket, where its items start and where the last one ends.
    depth = 0
    for mark in _MARKS.finditer(line):
        opens, closes = mark[0] in ("(", "[", "{"), mark[0] in (")", "]", "}")
        if opens and depth == 0:
            groups.append([mark.end()])
        elif mark[0] == "," and depth == 1:
            groups[-1].append(mark.end())
        elif closes and depth == 1:
            groups[-1].append(mark.start())
        depth += opens - closes
    cuts = max(groups, key=lambda group: group[-1] - group[0], default=[0])
    if cuts[0] == cuts[-1]:
        return [line]
    indent = line[: len(line) - len(line.lstrip())]
    if len(indent) + 4 + cuts[-1] - cuts[0] <= WIDTH:
        cuts = [cuts[0], cuts[-1]]
    items = [line[start:end].strip() for start, end in pairwise(cuts)]
    items = _packed(items, WIDTH - len(indent) - 4) if len(items) > MOST_ROWS else items
    inner = [part for item in items if item for part in _wrap(f"{indent}    {item}")]
    return [line[: cuts[0]], *inner, indent + line[cuts[-1] :]]


def _packed(items: list[str], width: int) -> list[str]:
    rows = items[:1]
    for item in items[1:]:
        if len(rows[-1]) + 1 + len(item) <= width:
            rows[-1] += f" {item}"
        else:
            rows.append(item)
    return rows
