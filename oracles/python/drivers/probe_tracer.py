"""Journals the lines that the program runs, the values that it reads, and the calls under way when it fails."""

from __future__ import annotations

import contextlib
import copy
import dis
import inspect
import os
import sys
import traceback
from collections import Counter
from functools import lru_cache, partial
from itertools import takewhile
from string import Template
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, Callable

from .probe_checks import failed_check
from .probe_lifting import FromData, Lifter, lifted
from .probe_source import chains, definition, end, evaluate, source, start, top_line
from .probe_values import Unwritable, Writer, origins

if TYPE_CHECKING:
    from .probe import Probe

WATCHED_CALLS = 50  # After this many calls a function is a hot one, and only its lines and exceptions are followed.
MOST_EVENTS = 300_000  # Following lines slows a loop down tenfold, so it ends after this many.
MOST_ORIGINS = 500  # Each origin keeps an object alive.
MOST_LIFTED = 4  # Further from the failure, a frame needs most of its library.
LONGEST_VALUE = 60  # A value of more characters is no simpler than the name that it stands for.


@lru_cache(maxsize=None)
def chains_of(code: CodeType, filename: str, names: frozenset[str]) -> dict[str, Any]:
    """The chains of a function, by their text. Equal functions of two files have equal code, hence the file's name."""
    function = definition(code)
    found = chains(function, names) if function else ()
    return {source(filename).between(start(node), end(node)): node for node in found}


def runs_at(code: CodeType, file: str, line: int, name: str) -> bool:
    return (code.co_filename, code.co_name) == (file, name) and any(at == line for _, at in dis.findlinestarts(code))


def causes(error: BaseException) -> list[BaseException]:
    """The exception and those that led to it, the first one last."""
    found = [error]
    while (cause := found[-1].__cause__ or found[-1].__context__) is not None and all(cause is not e for e in found):
        found.append(cause)
    return found


def opens_gpu() -> bool:
    """Whether this process has a context on a card, by whichever library."""
    with contextlib.suppress(OSError):
        paths = (os.path.realpath(f"/proc/self/fd/{each}") for each in os.listdir("/proc/self/fd"))
        return any(path in ("/dev/nvidia-uvm", "/dev/kfd", "/dev/dxg") for path in paths)
    return False


class Entered:
    """How a frame was entered while a compiler was tracing. It is the frame's trace function, and so dies with it."""

    def __init__(self, frame: FrameType, door: str | tuple[str, ...]) -> None:
        self.given, self.doors = dict(frame.f_locals), (door,) if isinstance(door, str) else door

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self

    def writers(self, frame: FrameType) -> list[Callable[[Lifter], str]]:
        code = frame.f_code

        def write(door: str, lifter: Lifter) -> str:
            if "$receiver" in door:
                if code.co_name != "forward" or code.co_kwonlyargcount:
                    raise Unwritable
                receiver, *rest = (lifter.write(self.given[name]) for name in code.co_varnames[: code.co_argcount])
                return Template(door).substitute(receiver=receiver, arguments="".join(f"{each}, " for each in rest))
            inputs = lifter.inputs = {}
            call = lifter.call_of(code, frame.f_globals, self.given)
            fields = {"parameters": ", ".join(inputs), "call": call, "modules": ", ".join(lifter.modules)}
            return Template(door).substitute(fields, arguments="".join(f"{value}, " for value in inputs.values()))

        return [partial(write, door) for door in self.doors]


class Tracer:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.own = lru_cache(maxsize=None)(probe.own_file)
        self.is_program = lru_cache(maxsize=None)(probe.is_program)
        self.entries: dict[str, list[list[str]]] = probe.settings.get("entries", {})
        places = probe.settings.get("lift", {}).get("functions", ())  # Each is a file, a line and a function's name.
        self.wanted = {(os.path.abspath(file), int(line), name) for file, line, name in places}
        self.lines: set[tuple[str, int]] = set()
        self.calls: Counter[Any] = Counter()
        self.events = 0
        self.given: dict[FrameType, dict[str, Any]] = {}
        self.raising: tuple[FrameType, BaseException] | None = None

    def start(self) -> None:
        """Importing a library is most of many a run, and tells nothing, so it is not traced."""
        bootstrap: Any = sys.modules["_frozen_importlib"]
        load = bootstrap._find_and_load
        own = {os.path.splitext(name)[0] for _, folders, files in os.walk("repro") for name in (*folders, *files)}

        def loading(name: str, *more: Any) -> Any:
            with contextlib.nullcontext() if name.partition(".")[0] in (*own, "repro") else self.probe.untraced():
                return load(name, *more)

        bootstrap._find_and_load = loading
        sys.settrace(self.on_call)

    def on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        for file, back_end in self.entries.get(code.co_name, ()):
            if code.co_filename.endswith(file) and not self.calls[back_end]:
                self.calls[back_end] += 1
                self.probe.write("used", back_end)
        if not self.is_program(code.co_filename):
            return None
        if places := {place for place in self.wanted if runs_at(code, *place)}:
            self.wanted -= places
            entered = Entered(frame, self.probe.settings["lift"]["door"])
            for name in self.probe.settings["lift"].get("from_data", ()):
                if isinstance(entered.given.get(name), (int, float)):
                    entered.given[name] = FromData(entered.given[name])
            self.lift(entered.writers(frame), first=True)
            if not self.wanted:
                os._exit(0)  # The run was only for these, and the program may have hours to go.
        if not self.own(code.co_filename):
            frame.f_trace_lines = False
            return Entered(frame, self.probe.door) if self.probe.door else None
        self.calls[code] += 1
        if self.calls[code] > WATCHED_CALLS and self.events > MOST_EVENTS:
            return None
        self.given[frame] = {} if code.co_name == "<module>" else dict(frame.f_locals)
        if self.probe.settings.get("dies"):  # No exception will come to ask for the stack.
            self.probe.write("enter", id(frame), self.entry(frame) if self.calls[code] <= WATCHED_CALLS else None)
        return self.on_event

    def on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        place = frame.f_code.co_filename, frame.f_lineno
        self.events += 1
        if event == "line":
            self.raising = None
            if place not in self.lines:
                self.lines.add(place)
                self.probe.write("line", self.own(place[0]), place[1])
            elif self.events > MOST_EVENTS:
                frame.f_trace_lines = False
                self.probe.write("lines cut short")
        elif event == "exception" and not issubclass(argument[0], (StopIteration, GeneratorExit)):
            self.raising = frame, argument[1].with_traceback(argument[2])
            self.calls[place] += 1
            if self.calls[place] <= WATCHED_CALLS:
                cause = causes(argument[1])[-1]
                self.probe.write("raise", f"{id(cause)} {type(cause)}", [self.statement(frame), self.entry(frame)])
        elif event == "return":
            self.leave(frame, argument)
        return self.on_event

    def leave(self, frame: FrameType, result: object) -> None:
        code, given = frame.f_code, self.given.pop(frame, {})
        if self.probe.settings.get("dies"):
            self.probe.write("leave", id(frame))
        if self.raising and self.raising[0] is frame and not self.given:
            self.escape(self.raising[1])
        if self.calls[code] > WATCHED_CALLS or code.co_name.startswith("<"):
            return
        self.values(frame)
        if code.co_name == "__init__" and code.co_argcount:
            result = given.get(code.co_varnames[0])
        elif code.co_name not in frame.f_globals or id(result) in origins or hasattr(result, "shape"):
            return
        if len(origins) < MOST_ORIGINS and not isinstance(result, (type(None), int, float, str, tuple, list, dict)):
            origins[id(result)] = result, code, {**given, "@module": frame.f_globals.get("__name__")}

    def escape(self, error: BaseException) -> None:
        """Journal where the exception went, and lift the frames of libraries that lie between program and compiler."""
        steps = dict(step for cause in causes(error) for step in traceback.walk_tb(cause.__traceback__))
        files = (frame.f_code.co_filename for frame in reversed(list(steps)))
        below = list(takewhile(lambda file: not self.is_program(file), files))[::-1]
        self.probe.write("escaped", list(dict.fromkeys(below)))
        if below and f"{os.sep}{__name__.partition('.')[0]}{os.sep}" in below[-1]:
            self.probe.write("misfit", f"{type(error).__name__}: {error}")
        if opens_gpu():
            self.probe.write("gpu", 0, 0)
        if not below and failed_check(self.probe, error):
            self.probe.write("check")
        if not self.probe.settings.get("backend") or not below:
            return  # A library's own error, once lifted, would be nothing but a `raise`.
        skipped, left = self.probe.settings.get("frames", (0, MOST_LIFTED))
        files_of = ((frame, frame.f_code.co_filename) for frame in reversed(list(steps)))
        for frame in [frame for frame, file in files_of if self.is_program(file) and not self.own(file)][skipped:]:
            if not left:
                return self.probe.write("frames left")
            entered = frame.f_trace
            left -= self.lift(
                entered.writers(frame) if isinstance(entered, Entered) else [evaluating(frame, steps[frame])]
            )

    def lift(self, writers: list[Callable[[Lifter], str]], first: bool = False) -> bool:
        calls = [call for call in (lifted(self.probe, write) for write in writers) if call]
        for call in calls:
            self.probe.write("lifted", call, first)
        return bool(calls)

    def values(self, frame: FrameType) -> None:
        code = frame.f_code
        with contextlib.suppress(Exception):
            for text, node in chains_of(code, code.co_filename, frozenset(frame.f_locals)).items():
                writer, written = Writer(frame.f_globals), ""
                with contextlib.suppress(Exception):
                    value = evaluate(node, frame)
                    plain = isinstance(value, (type(None), int, float, str, tuple, type))
                    written = writer.write(value) if plain or "dtype" in type(value).__name__ else ""
                usable = not writer.imports and len(written) <= LONGEST_VALUE
                self.probe.write("value", code.co_name, text, written if usable else "")

    def entry(self, frame: FrameType) -> list[Any] | None:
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

    def statement(self, frame: FrameType) -> list[Any] | None:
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

    def record(self, frame: FrameType, writer: Writer, statement: str) -> list[Any]:
        filename = frame.f_code.co_filename
        return [self.own(filename), writer.code(statement), top_line(frame, filename)]


def evaluating(frame: FrameType, line: int) -> Callable[[Lifter], str]:
    """Writes what a library's frame was evaluating, such as a call of the compiler."""

    def write(lifter: Lifter) -> str:
        node = copy.deepcopy(source(frame.f_code.co_filename).evaluated[line])
        return lifter.expression(node, {**frame.f_globals, **frame.f_locals}, strict=True)

    return write
