"""Writes a failing call of a compiler into the spool, as programs that need only that compiler.

    with Call(Toolchain("triton", ("TRITON_",)), lambda error: [Program(text)]) as call:
        call.begin()
        compile()

An exception records the call. A signal leaves no time for that, so `begin` saves it beforehand and marks it as under
way. A call that ends well takes with it the failures inside it, which the toolchain has then dealt with: an autotuner
rejects some configurations, and Dynamo falls back to eager mode. `reducer.contracts.recording` describes the files.
"""

from __future__ import annotations

import json
import mmap
import os
import shutil
import sys
import tempfile
import threading
import time
from typing import Any, Callable, Iterable, Mapping, NamedTuple

from .hooks import Used, causes, guarded, untraced
from .imports import SPOOL

HEADING = "# Recorded by reducer."  # A script starts with this line, and then has a comment for each of its facts.
MOST_CALLS = 256  # A process has at most so many saved at once. Most are compiled graphs that may yet crash.
MOST_FAILURES = 4  # A server may fail on each request. The earliest failures are kept, and the latest.


class Toolchain(NamedTuple):
    oracle: str  # The entry-point name of its back end.
    variables: tuple[str, ...] = ()  # Prefixes of the environment variables that steer it.


class Program(NamedTuple):
    text: str | bytes
    suffix: str = ".py"
    options: Mapping[str, Any] = {}  # These are fields of `Options`.
    files: Mapping[str, bytes] = {}  # A script needs those that it names. The others are for the back end to read.
    facts: tuple[str, ...] = ()  # These sentences go into the report.
    words: tuple[str, ...] = ()  # This is its command, where its back end cannot make one.


class _Process:
    """This process's part of the spool. It is made at the first need."""

    lock = threading.RLock()
    made: _Process | None = None

    def __init__(self) -> None:
        os.makedirs(os.environ[SPOOL], exist_ok=True)
        self.pid, self.folder = os.getpid(), tempfile.mkdtemp(dir=os.environ[SPOOL])
        with open(os.path.join(self.folder, "under-way"), "w+b", buffering=0) as file:
            file.write(bytes(MOST_CALLS))  # On a full disk this raises, where a hole in the file would be a SIGBUS.
            self.under_way = mmap.mmap(file.fileno(), MOST_CALLS)
        self.free = list(range(MOST_CALLS))
        self.failures: list[Call] = []
        self.suspects: list[Call] = []

    @classmethod
    def get(cls) -> _Process:
        with cls.lock:
            cls.made = cls.made or cls()
            return cls.made


_thread = threading.local()
_used: set[str] = set()


def _after_fork() -> None:
    _Process.lock, _Process.made = threading.RLock(), None


os.register_at_fork(after_in_child=_after_fork)


def is_recording() -> bool:
    return SPOOL in os.environ


def current() -> Call | None:
    """The innermost call that this thread is in."""
    return getattr(_thread, "call", None)


class Call:
    def __init__(self, toolchain: Toolchain, write: Callable[[Any], Iterable[Program]] = lambda error: ()) -> None:
        """`write` gets the exception or None, and gives programs that may fail alike, the likeliest first."""
        self.toolchain, self.write = toolchain, write
        self._error: BaseException | None = None
        self._inner_failures: list[Call] = []
        self._place: tuple[_Process, int] | None = None
        if toolchain.oracle not in _used:
            _used.add(toolchain.oracle)
            Used(toolchain.oracle).tell()

    def __enter__(self) -> Call:
        self._outer, _thread.call = current(), self
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        _thread.call, chain = self._outer, causes(error) if error else []
        # A failure inside is the more exact record of this one, if it led to it.
        kept = [inner for inner in self._inner_failures if any(inner._error is cause for cause in chain)]
        for inner in (inner for inner in self._inner_failures if inner not in kept):
            inner.discard()
        if isinstance(error, Exception) and not kept:
            self.fail(error)
        else:
            self.discard()
        if self._outer:
            self._outer._inner_failures += kept
        else:
            for inner in kept:
                inner._error = None  # An exception holds the job's frames, and they its tensors.

    def begin(self, anew: bool = False) -> None:
        """Once it is saved, this is cheap enough for each step of a training loop."""
        if anew or not self._place:
            self._save(None)
        self._mark(1)

    def begin_with(self, line: str) -> None:
        """Begin, where the script has just grown by this line. To save it anew each time would be quadratic."""
        process, number = self._place or (None, 0)
        if not process or process is not _Process.made:
            return self.begin(anew=True)
        with guarded(), open(os.path.join(process.folder, str(number), "program-0.py"), "ab") as saved:
            saved.write(f"{line}\n".encode(errors="replace"))
        self.begin()

    def end(self) -> None:
        self._mark(0)

    def fail(self, error: BaseException, **marks: bool) -> None:
        """The programs will raise this error. `marks` are fields of a `Recording`."""
        message = str(error).strip().partition("\n")[0]
        if not self._save(error, raised=type(error).__name__, message=message, **marks):
            return self.discard()
        if outer := current():
            self._error = error
            outer._inner_failures.append(self)
        self._keep(_Process.get().failures)

    def suspect(self, message: str = "A call may have given wrong results.", **marks: bool) -> None:
        """The call has ended well, and its programs check its results. They are run if the job fails after all."""
        if not current() and self._save(None, raised="", message=message, is_suspect=True, **marks):
            self._keep(_Process.get().suspects)

    def _keep(self, kept: list[Call]) -> None:
        self.write = lambda error: ()  # It holds the call's arguments.
        kept.append(self)
        if len(kept) > MOST_FAILURES:
            kept[-2].discard()

    def discard(self) -> None:
        self.end()
        place, self._place = self._place, None
        if place and place[0] is _Process.made:
            process, number = place
            shutil.rmtree(os.path.join(process.folder, str(number)), ignore_errors=True)
            for kept in (process.failures, process.suspects):
                kept[:] = [each for each in kept if each is not self]
            process.free.append(number)

    def _mark(self, value: int) -> None:
        if self._place and self._place[0] is _Process.made:  # A forked child leaves its parent's marks alone.
            self._place[0].under_way[self._place[1]] = value

    def _save(self, error: BaseException | None, **failure: Any) -> bool:
        if not is_recording():
            return False
        with guarded(), untraced():
            when, programs = time.time(), list(self.write(error))
            if not programs:
                return False
            self.discard()
            process = _Process.get()
            self._place = process, process.free.pop()
            files = {name: data for program in programs for name, data in program.files.items()}
            files["python"], listed = os.fsencode(sys.executable), []
            for at, program in enumerate(programs):
                file = f"program-{at}{program.suffix}"
                files[file] = data = content(program)
                needed = [name for name in program.files if program.suffix != ".py" or f'"{name}"'.encode() in data]
                options = {"oracle": self.toolchain.oracle, **program.options}
                listed.append({"file": file, "options": options, "words": program.words, "files": needed})
            # A path means nothing on another machine, and may say much about this one.
            env = {k: v for k, v in os.environ.items() if k.startswith(self.toolchain.variables) and "/" not in v}
            files["recording.json"] = json.dumps({"time": when, "programs": listed, "env": env, **failure}).encode()
            folder = os.path.join(process.folder, str(self._place[1]))
            os.makedirs(folder, exist_ok=True)
            for name, data in files.items():  # The index comes last, so that a reader never finds half a recording.
                with open(os.path.join(folder, name), "wb") as saved:
                    saved.write(data)
            return True
        return False


def content(program: Program) -> bytes:
    if isinstance(program.text, bytes):
        return program.text
    heading = [HEADING, *(f"# {' '.join(fact.split())}" for fact in program.facts)] if program.suffix == ".py" else []
    return "\n".join([*heading, program.text.rstrip(), ""]).encode(errors="replace")
