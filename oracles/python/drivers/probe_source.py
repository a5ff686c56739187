"""Finds the syntax behind running code. Each file is read and indexed once, so that tracing stays linear."""

from __future__ import annotations

import ast
import linecache
import os
import sys
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Iterable, Iterator

MOST_SWAPS = 12  # Each costs a run.
_SIMPLE = (ast.Expr, ast.Assign, ast.AugAssign, ast.Return)
_START = os.getcwd()
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# A recording may import these. The code of any other package is lifted out of it.
_TOOLCHAINS = ("numpy", "torch", "triton", "cutlass", "cuda", "jax", "jaxlib", "mirage", "reducer_probe")


@lru_cache(maxsize=None)
def own_file(path: str) -> str | None:
    """The name of a file of the program under test, in the sandbox."""
    name = os.path.relpath(os.path.join(_START, path), _START)
    return name if name == "repro.py" or name.startswith("repro/") else None


def is_program(path: str) -> bool:
    """Whether a file belongs to the program or its libraries, and not to Python or a toolchain."""
    if not path.endswith(".py") or (path.startswith(_STANDARD_LIBRARY) and "-packages" not in path):
        return False
    folders = (getattr(sys.modules.get(name), "__path__", ()) for name in _TOOLCHAINS)
    return not any(path.startswith(folder + os.sep) for each in folders for folder in each)


def place_of(frames: Iterable[tuple[str, int]]) -> str:
    """Words that name the first of these lines that is the user's own."""
    for file, line in frames:
        if is_program(file) and "-packages" not in file:
            name = os.path.basename(file)
            return f" on line {line} of {'the input' if name == 'repro.py' else name}"  # The sandbox renames a script.
    return ""


class Source:
    def __init__(self, filename: str) -> None:
        text = "".join(linecache.getlines(filename))  # It also knows the cells of a notebook.
        data = text.encode()
        self.lines = data.splitlines(keepends=True)
        self.definitions: dict[str, dict[int, Any]] = {}  # They are found by name, and then by their first line.
        self.evaluated: dict[int, Any] = {}  # The expression of the simple statement on each line.
        self.conditions: dict[int, Any] = {}  # What decided that each line asserts, raises or exits.
        self.tree = ast.parse(text)
        for node in ast.walk(self.tree):
            for line in (node,) if isinstance(node, ast.Assert) else node.body if isinstance(node, ast.If) else ():
                if isinstance(line, (ast.Assert, ast.Raise)) or _exits(line):
                    lines = range(line.lineno, (line.end_lineno or 0) + 1)
                    self.conditions.update(dict.fromkeys(lines, getattr(node, "test", None)))
            if isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.Lambda)):
                first = [*getattr(node, "decorator_list", ()), node][0].lineno
                self.definitions.setdefault(getattr(node, "name", "<lambda>"), {}).setdefault(first, node)
            elif isinstance(node, _SIMPLE):
                for number in range(node.lineno, (node.end_lineno or 0) + 1):
                    self.evaluated.setdefault(number, node.value)

    def between(self, start: tuple[int, int], end: tuple[int, int]) -> str:
        """The text from one line and column to another."""
        whole = b"".join(self.lines[start[0] - 1 : end[0]])
        return whole[start[1] : len(whole) - len(self.lines[end[0] - 1]) + end[1]].decode(errors="replace")


def _exits(statement: ast.stmt) -> bool:
    called = getattr(getattr(statement, "value", None), "func", None)
    return "exit" in (getattr(called, "attr", ""), getattr(called, "id", ""))


@lru_cache(maxsize=None)
def source(filename: str) -> Source:
    return Source(filename)


def definition(code: CodeType) -> Any:
    """The node that defines this code, or None. Code counts its first line from its first decorator."""
    nodes, first = source(code.co_filename).definitions.get(code.co_name, {}), code.co_firstlineno
    return nodes.get(first) or nodes.get(min(nodes, key=lambda line: abs(line - first), default=0))


def start(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def chains(node: ast.AST, names: Any) -> Iterator[Any]:
    """The longest runs of attributes and subscripts, with no call in them, that read one of these names."""
    inner = list(ast.walk(node)) if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)) else []
    if inner and not any(isinstance(each, ast.Call) for each in inner):
        read = isinstance(getattr(node, "ctx", None), ast.Load)
        if read and any(isinstance(each, ast.Name) and each.id in names for each in inner):
            yield node
    elif not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from chains(child, names)


def evaluate(node: ast.expr, frame: FrameType) -> Any:
    return eval(compile(ast.Expression(node), "<probe>", "eval"), frame.f_globals, frame.f_locals)


def integers(node: ast.AST) -> list[Any]:
    """The nodes that may be sizes. A negative number is an axis."""
    inner = list(ast.walk(node))
    negated = {each.operand for each in inner if isinstance(each, ast.UnaryOp)}
    return [
        each for each in inner if isinstance(each, ast.Constant) and type(each.value) is int and each not in negated
    ]


def swapped(tree: ast.Module, old: int, new: int) -> ast.Module:
    for node in integers(tree):
        node.value = new if node.value == old else node.value
    return tree


def nearby_sizes(sizes: set[int]) -> list[tuple[int, int]]:
    """Sizes, each with one to try in its place. Kernels go wrong on ragged sizes and on large ones."""
    values = sorted((size for size in sizes if size > 2), reverse=True)
    rounded = [(value, 1 << value.bit_length()) for value in values if value & (value - 1)]
    halved = [(value, value // 2) for value in values]
    doubled = [(value, 2 * value) for value in values if not value & (value - 1)]
    return [*rounded, *halved, *doubled][:MOST_SWAPS]


def top_line(frame: FrameType | None, filename: str) -> int:
    """The line that a file's own top level is at, or 0 if it has ended."""
    while frame and (frame.f_code.co_name, frame.f_code.co_filename) != ("<module>", filename):
        frame = frame.f_back
    return frame.f_lineno if frame else 0
