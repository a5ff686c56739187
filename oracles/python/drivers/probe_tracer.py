"""Tells the lines that the program runs, the values that it reads, and the calls under way when it fails."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
import traceback
from collections import Counter
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any

from ...common.drivers.hooks import causes, untraced
from .probe_checks import failed_check
from .probe_source import chains, definition, end, evaluate, is_program, own_file, source, start, top_line
from .probe_values import Unwritable, Writer, origins
from .records import Escaped, Line, LinesCutShort, OpenCall, Stack, Value

WATCHED_CALLS = 50  # After this many calls a function is a hot one, and only its lines and exceptions are followed.
MOST_EVENTS = 300_000  # Following lines slows a loop down tenfold, so it ends after this many.
MOST_ORIGINS = 500  # Each origin keeps an object alive.
LONGEST_VALUE = 60  # A value of more characters is no simpler than the name that it stands for.


def key_of(code: CodeType) -> tuple[CodeType, str, int]:
    """Code alone is a bad key. Like functions are equal across files, and have one hash on whichever line they are."""
    return code, code.co_filename, code.co_firstlineno


@lru_cache(maxsize=None)
def chains_of(code: CodeType, filename: str, _line: int, names: frozenset[str]) -> dict[str, Any]:
    """The chains of a function, by their text."""
    function = definition(code)
    found = chains(function, names) if function else ()
    return {source(filename).between(start(node), end(node)): node for node in found}


class Tracer:
    def __init__(self, dies: bool) -> None:
        self.dies = dies
        self.lines: set[tuple[str, int]] = set()
        self.calls: Counter[Any] = Counter()
        self.events = 0
        self.given: dict[FrameType, dict[str, Any]] = {}  # Each open frame of the program has its arguments here.
        self.entered: dict[FrameType, OpenCall | None] = {}
        self.raising: tuple[FrameType, BaseException] | None = None
        self.unwound: tuple[object, list[OpenCall | None]] = None, []  # An exception, and the calls that it has left.
        self.has_escaped = False

    def start(self) -> None:
        """Importing a library is most of many a run, and tells nothing, so it is not traced."""
        bootstrap: Any = sys.modules["_frozen_importlib"]
        load = bootstrap._find_and_load
        own = {os.path.splitext(name)[0] for _, folders, files in os.walk("repro") for name in (*folders, *files)}

        def loading(name: str, *more: Any) -> Any:
            with contextlib.nullcontext() if name.partition(".")[0] in (*own, "repro") else untraced():
                return load(name, *more)

        bootstrap._find_and_load = loading
        sys.settrace(self.on_call)

    def on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if not own_file(code.co_filename):
            return None
        self.calls[key_of(code)] += 1
        if self.calls[key_of(code)] > WATCHED_CALLS and self.events > MOST_EVENTS:
            return None
        self.given[frame] = {} if code.co_name == "<module>" else dict(frame.f_locals)
        if self.dies and self.calls[key_of(code)] <= WATCHED_CALLS:
            self.entered[frame] = self.entry(frame)
            self.tell_stack(reversed(self.entered.values()))
        return self.on_event

    def tell_stack(self, calls: Any) -> None:
        if not self.has_escaped:
            Stack(tuple(filter(None, calls))).tell()

    def on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        place = frame.f_code.co_filename, frame.f_lineno
        self.events += 1
        if event == "line":
            self.raising = None
            if place not in self.lines:
                self.lines.add(place)
                Line(own_file(place[0]) or "", place[1]).tell()
            elif self.events > MOST_EVENTS:
                frame.f_trace_lines = False
                LinesCutShort().tell()
        elif event == "exception" and not issubclass(argument[0], (StopIteration, GeneratorExit)):
            self.raising = frame, argument[1].with_traceback(argument[2])
            self.calls[place] += 1
            if self.calls[place] <= WATCHED_CALLS:
                cause = causes(argument[1])[-1]
                earlier = self.unwound[1] if self.unwound[0] == (id(cause), type(cause)) else []
                self.unwound = (id(cause), type(cause)), [*earlier, self.statement(frame), self.entry(frame)]
        elif event == "return":
            self.leave(frame, argument)
        return self.on_event

    def leave(self, frame: FrameType, result: object) -> None:
        code, given = frame.f_code, self.given.pop(frame, {})
        if self.entered.pop(frame, None):
            self.tell_stack(reversed(self.entered.values()))
        if self.raising and self.raising[0] is frame and not self.given and not self.has_escaped:
            self.escape(self.raising[1])
        if self.calls[key_of(code)] > WATCHED_CALLS or code.co_name.startswith("<"):
            return
        self.values(frame)
        if code.co_name == "__init__" and code.co_argcount:
            result = given.get(code.co_varnames[0])
        elif code.co_name not in frame.f_globals or id(result) in origins or hasattr(result, "shape"):
            return
        if len(origins) < MOST_ORIGINS and not isinstance(result, (type(None), int, float, str, tuple, list, dict)):
            origins[id(result)] = result, code, {**given, "@module": frame.f_globals.get("__name__")}

    def escape(self, error: BaseException) -> None:
        chain = causes(error)  # Only those count that the traceback shows, so the chain ends at a `from None`.
        hidden = next((at for at, each in enumerate(chain) if each.__suppress_context__ and not each.__cause__), None)
        shown = chain if hidden is None else chain[: hidden + 1]
        frames = dict(step for cause in shown for step in traceback.walk_tb(cause.__traceback__))
        files = (frame.f_code.co_filename for frame in reversed(list(frames)))
        below = list(takewhile(lambda file: not is_program(file), files))[::-1]
        Escaped(tuple(dict.fromkeys(below)), is_check=not below and bool(failed_check(error))).tell()
        self.tell_stack(self.unwound[1])
        self.has_escaped = True

    def values(self, frame: FrameType) -> None:
        code = frame.f_code
        with contextlib.suppress(Exception):
            for text, node in chains_of(*key_of(code), frozenset(frame.f_locals)).items():
                writer, written = Writer(frame.f_globals), ""
                with contextlib.suppress(Exception):
                    value = evaluate(node, frame)
                    plain = isinstance(value, (type(None), int, float, str, tuple, type))
                    written = writer.write(value) if plain or "dtype" in type(value).__name__ else ""
                usable = not writer.imports and len(written) <= LONGEST_VALUE
                Value(code.co_name, text, written if usable else "").tell()

    def entry(self, frame: FrameType) -> OpenCall | None:
        """The call of this frame's function."""
        code, given, writer = frame.f_code, self.given.get(frame, {}), Writer(frame.f_globals)
        if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE):
            return None
        with contextlib.suppress(Exception):  # The program's objects can raise anything when they are looked at.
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
            return f"{writer.named(type(given['self']))}()"  # It is a class of tests.

    def statement(self, frame: FrameType) -> OpenCall | None:
        """What the frame is evaluating, with values in the place of its variables."""
        with contextlib.suppress(Exception):
            text = source(frame.f_code.co_filename)
            node, names, at_top = text.evaluated[frame.f_lineno], frame.f_locals, frame.f_code.co_name == "<module>"
            if at_top:
                names = {key: value for key, value in names.items() if not (callable(value) or inspect.ismodule(value))}
            writer, parts, at = Writer(frame.f_globals), [], start(node)
            for chain in sorted(chains(node, names), key=start):
                try:
                    value = writer.write(evaluate(chain, frame))
                except Unwritable:
                    if not at_top:
                        raise
                    continue  # The statement that made it is at the top level too, and stays.
                parts += [text.between(at, start(chain)), f"({value})"]
                at = end(chain)
            return self.record(frame, writer, f"({''.join(parts)}{text.between(at, end(node))})")
        return None

    def record(self, frame: FrameType, writer: Writer, statement: str) -> OpenCall:
        filename = frame.f_code.co_filename
        return OpenCall(own_file(filename) or "", writer.code(statement), top_line(frame, filename))
