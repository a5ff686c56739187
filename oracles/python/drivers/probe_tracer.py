"""Journals the lines that the program runs, the values that it reads, and the calls under way when it fails."""

from __future__ import annotations

import ast
import contextlib
import inspect
import sys
from collections import Counter
from functools import lru_cache
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, Iterator

from .probe_values import Unwritable, Writer, origins

if TYPE_CHECKING:
    from .probe import Probe

WATCHED_CALLS = 50  # of one function. Past that it is a hot one, and only its lines and exceptions are followed
MOST_ORIGINS = 500  # each keeps an object alive
LONGEST_VALUE = 60  # characters; a longer value is no simpler than the name that it stands for


def top_line(frame: FrameType | None, filename: str) -> int:
    """The line that a file's own top level is at, or 0 if it has ended."""
    while frame and (frame.f_code.co_name, frame.f_code.co_filename) != ("<module>", filename):
        frame = frame.f_back
    return frame.f_lineno if frame else 0


@lru_cache(maxsize=None)
def read(filename: str) -> tuple[list[bytes], ast.Module]:
    with open(filename, "rb") as file:
        source = file.read()
    return source.splitlines(keepends=True), ast.parse(source)


def chains(node: ast.AST, names: Any) -> Iterator[Any]:
    """The longest runs of attributes and subscripts, with no call in them, that read one of these names."""
    inner = list(ast.walk(node))
    if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)) and not any(isinstance(n, ast.Call) for n in inner):
        if isinstance(node.ctx, ast.Load) and any(isinstance(n, ast.Name) and n.id in names for n in inner):
            yield node
    elif not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from chains(child, names)


@lru_cache(maxsize=None)
def chains_of(code: CodeType, filename: str, names: frozenset[str]) -> dict[str, Any]:
    """By their text. The file is a part of the key because equal functions of two files have equal code."""
    lines, tree = read(filename)
    functions = (n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.name == code.co_name)
    function = min(functions, key=lambda node: abs(node.lineno - code.co_firstlineno), default=None)
    found = chains(function, names) if function else ()
    return {lines[n.lineno - 1][n.col_offset : n.end_col_offset].decode(errors="replace"): n for n in found}


@lru_cache(maxsize=None)
def evaluated_on(filename: str, line: int) -> Any:
    """The expression of the simple statement on this line, if there is one."""
    kinds = (ast.Expr, ast.Assign, ast.AugAssign, ast.Return)
    simple = (n for n in ast.walk(read(filename)[1]) if isinstance(n, kinds))
    return next((n.value for n in simple if n.lineno <= line <= (n.end_lineno or 0)), None)


def root_cause(error: BaseException) -> BaseException:
    seen = set()
    while id(error) not in seen:  # `raise error from error` makes a ring
        seen.add(id(error))
        error = error.__cause__ or error.__context__ or error
    return error


def evaluate(node: ast.expr, frame: FrameType) -> Any:
    return eval(compile(ast.Expression(node), "<probe>", "eval"), frame.f_globals, dict(frame.f_locals))


class Tracer:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.own = lru_cache(maxsize=None)(probe.own_file)
        self.lines: set[tuple[str, int]] = set()
        self.calls: Counter[CodeType] = Counter()
        self.given: dict[FrameType, dict[str, Any]] = {}
        self.raising: FrameType | None = None

    def start(self) -> None:
        sys.settrace(self.on_call)

    def on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if not self.own(code.co_filename):
            return None
        self.calls[code] += 1
        self.given[frame] = {} if code.co_name == "<module>" else dict(frame.f_locals)
        if self.probe.settings.get("dies"):  # no exception will come to ask for the stack
            self.probe.write("enter", id(frame), self.entry(frame) if self.calls[code] <= WATCHED_CALLS else None)
        return self.on_event

    def on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        place = frame.f_code.co_filename, frame.f_lineno
        if event == "line":
            self.raising = None
            if place not in self.lines:
                self.lines.add(place)
                self.probe.write("line", self.own(place[0]), place[1])
        elif event == "exception" and not issubclass(argument[0], (StopIteration, GeneratorExit)):
            self.raising = frame
            cause = root_cause(argument[1])
            self.probe.write("raise", f"{id(cause)} {type(cause)}", [self.statement(frame), self.entry(frame)])
        elif event == "return":
            self.leave(frame, argument)
        return self.on_event

    def leave(self, frame: FrameType, result: object) -> None:
        code, given = frame.f_code, self.given.pop(frame, {})
        if self.probe.settings.get("dies"):
            self.probe.write("leave", id(frame))
        if self.raising is frame and not self.given:
            self.probe.write("escaped")
        if self.calls[code] > WATCHED_CALLS or code.co_name.startswith("<"):
            return
        self.values(frame)
        if code.co_name == "__init__" and code.co_argcount:
            result = given.get(code.co_varnames[0])
        elif code.co_name not in frame.f_globals or id(result) in origins or hasattr(result, "shape"):
            return
        if len(origins) < MOST_ORIGINS and not isinstance(result, (type(None), int, float, str, tuple, list, dict)):
            origins[id(result)] = result, code, {**given, "@module": frame.f_globals.get("__name__")}

    def values(self, frame: FrameType) -> None:
        code = frame.f_code
        for text, node in chains_of(code, code.co_filename, frozenset(frame.f_locals)).items():
            writer, written = Writer(frame.f_globals), ""
            with contextlib.suppress(Exception):
                value = evaluate(node, frame)
                plain = isinstance(value, (type(None), int, float, str, tuple, type)) or "dtype" in type(value).__name__
                written = writer.write(value) if plain else ""
            usable = not writer.imports and len(written) <= LONGEST_VALUE
            self.probe.write("value", code.co_name, text, written if usable else "")

    def entry(self, frame: FrameType) -> list[Any] | None:
        """The call of this frame's function."""
        code, given, writer = frame.f_code, self.given.get(frame, {}), Writer(frame.f_globals)
        if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE):
            return None
        with contextlib.suppress(Exception):  # the program's own objects can raise anything when they are looked at
            if code.co_varnames[:1] == ("self",) and code.co_name != "__init__":
                method = "" if code.co_name in ("forward", "__call__") else f".{code.co_name}"
                return self.record(
                    frame, writer, f"{self.instance(writer, given)}{method}({writer.call(code, given, 1)})"
                )
            if code.co_name in frame.f_globals:
                return self.record(frame, writer, f"{code.co_name}({writer.call(code, given)})")
        return None

    def instance(self, writer: Writer, given: dict[str, Any]) -> str:
        try:
            return writer.write(given["self"])
        except Unwritable:
            return f"{writer.named(type(given['self']))}()"  # a class of tests

    def statement(self, frame: FrameType) -> list[Any] | None:
        """What the frame is evaluating, with values in the place of its variables."""
        with contextlib.suppress(Exception):
            lines, _ = read(frame.f_code.co_filename)
            node = evaluated_on(frame.f_code.co_filename, frame.f_lineno)
            if not node:
                return None
            names = dict(frame.f_locals)
            if frame.f_code.co_name == "<module>":
                names = {key: value for key, value in names.items() if not (callable(value) or inspect.ismodule(value))}
            source, writer = b"".join(lines), Writer(frame.f_globals)

            def offset(line: int, column: int) -> int:
                return sum(map(len, lines[: line - 1])) + column

            parts, at = [], offset(node.lineno, node.col_offset)
            for chain in sorted(chains(node, names), key=lambda n: (n.lineno, n.col_offset)):
                try:
                    value = writer.write(evaluate(chain, frame))
                except Unwritable:
                    if frame.f_code.co_name != "<module>":
                        raise
                    continue  # the statement that made it is at the top level too, and stays
                parts += [source[at : offset(chain.lineno, chain.col_offset)].decode(), f"({value})"]
                at = offset(chain.end_lineno, chain.end_col_offset)
            parts.append(source[at : offset(node.end_lineno, node.end_col_offset)].decode())
            return self.record(frame, writer, f"({''.join(parts)})")
        return None

    def record(self, frame: FrameType, writer: Writer, statement: str) -> list[Any]:
        filename = frame.f_code.co_filename
        return [self.own(filename), writer.code(statement), top_line(frame, filename)]
