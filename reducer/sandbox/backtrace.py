"""Turns the snapshot of a thread that died into a stack dump, in the form that LLVM's own tools print."""

import base64
import os
import signal
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import dropwhile, islice
from typing import Any, NamedTuple

from ..contracts import Frame
from ..signatures.stacks import demangled
from .elf import Elf, Rule

# DWARF's numbers of the registers, in the order in which ptrace gives them.
_NUMBERS = (15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, None, 16, None, None, 7)
SP, PC = 7, 16
MOST_WALKED, MOST_SHOWN, RECURSION = 200, 24, 8


class _Frame(NamedTuple):
    module: str
    address: int
    symbol: str


def render(snapshot: Mapping[str, Any]) -> str:
    """The dump, or "" where the thread was in code that no file holds."""
    frames = _walked(snapshot)
    # A stack overflows anywhere in a cycle of calls, so the dump starts at a fixed place of that cycle.
    cycle = [frame for frame, count in Counter(frames).items() if count >= RECURSION]
    if snapshot["overflow"] and cycle:
        frames = list(dropwhile(min(cycle).__ne__, frames))
    # The C library's frames tell something only at the top; further down they would be taken for a signal handler.
    below = list(dropwhile(_is_libc, frames))
    shown = [*frames[: len(frames) - len(below)][-1:], *(frame for frame in below if not _is_libc(frame))]
    lines = [
        f"#{number} {frame.address:#018x} {demangled(frame.symbol)} ({frame.module}+{frame.address:#x})"
        for number, frame in enumerate(shown[:MOST_SHOWN])
    ]
    heading = f"\nThe stack at {signal.Signals(snapshot['signal']).name}, as reducer read it:"
    return "\n".join([heading, *lines, ""]) if below else ""


def sampled_stack(snapshot: Mapping[str, Any]) -> tuple[Frame, ...]:
    """The stack of a sample. A frame is known by its function, or where that has no name by its address."""
    walked = (frame for frame in _walked(snapshot) if not _is_libc(frame))
    return tuple(Frame(demangled(each.symbol), 0 if each.symbol else each.address) for each in walked)


def _walked(snapshot: Mapping[str, Any]) -> list[_Frame]:
    walked: list[_Frame] = []
    with suppress(OSError, ValueError, LookupError, StopIteration, RuntimeError, struct.error):
        for frame in islice(_walk(snapshot), MOST_WALKED):
            walked.append(frame)
    return walked


def _is_libc(frame: _Frame) -> bool:
    return frame.module.startswith(("libc.", "libc-", "libpthread"))


def _walk(snapshot: Mapping[str, Any]) -> Iterator[_Frame]:
    registers = dict(zip(_NUMBERS, snapshot["registers"], strict=False))
    stack, rows = base64.b64decode(snapshot["stack"]), [row.split(None, 5) for row in snapshot["maps"].splitlines()]
    code = [(*row[0].split("-"), row[2], row[5]) for row in rows if row[5:] and "x" in row[1]]
    maps = [(int(start, 16), int(end, 16), int(offset, 16), path) for start, end, offset, path in code]
    for depth in range(MOST_WALKED + 1):
        counter = registers[PC]
        mapping = next((each for each in maps if each[0] <= counter < each[1]), None)
        rule: Rule | None = None
        if mapping:
            start, _, offset, path = mapping
            elf = _opened(path, os.stat(path).st_mtime_ns)
            address = elf.address_of(counter - start + offset)
            inside = address - bool(depth)  # A return address may lie just past its function.
            yield _Frame(os.path.basename(path), address, elf.symbol(inside))
            rule = elf.rule(inside)
        elif not depth:  # A call through a bad pointer leaves its return address on top.
            rule = Rule(SP, 8, {PC: -8})
        if not rule or rule.register is None or PC not in rule.saved:
            return
        caller = registers[SP] = registers[rule.register] + rule.offset
        for number, place in rule.saved.items():
            registers[number] = struct.unpack_from("<Q", stack, caller + place - snapshot["start"])[0]


@lru_cache(maxsize=16)
def _opened(path: str, changed: int) -> Elf:
    return Elf(path)
