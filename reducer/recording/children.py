"""Sees each program that a job starts, by whatever path. It follows the compilers, and records those that fail."""

import os
import select
import shutil
import signal
import struct
import threading
from contextlib import suppress
from pathlib import Path

from ..sandbox.syscalls import Call, Listener
from .compilers import CompilerCall, suffixes_of
from .spool import MOST_KEPT, ROOM, STATUS, Spool
from .tracer import Tracee, set_variable

CALLS = {"execve": None, "ptrace": None}
LONGEST_WORD = 1 << 17  # The kernel allows no longer argument.
LOOK_SECONDS = 0.05


class Children:
    def __init__(self, spool: Spool) -> None:
        self._spool, self._lock = spool, threading.Lock()
        self._followed: dict[int, tuple[Tracee, CompilerCall | None]] = {}
        self._crashes = 0
        self._errors: list[Path] = []

    def follows(self, pid: int) -> bool:
        return pid in self._followed

    def serve(self, listener: Listener, ended: threading.Event) -> None:
        while listener.has_callers and not ended.is_set():
            select.select([listener.descriptor], [], [], LOOK_SECONDS)
            if call := listener.receive():
                try:
                    with suppress(OSError, ValueError, OverflowError, struct.error):  # The job must go on regardless.
                        self._before(call)
                finally:
                    listener.answer(call)

    def _before(self, call: Call) -> None:
        if call.name == "ptrace":
            if followed := self._followed.get(call.arguments[1] if call.arguments[0] else call.thread):
                followed[0].hand_over()
            return
        folder = Path(call.opened())
        tool = Path(os.path.abspath(folder / call.text(call.arguments[0])))
        if not tool.is_file() or self.follows(call.thread):  # A shell tries each folder of PATH in turn.
            return
        env = {name: value for name, _, value in (each.partition("=") for each in _strings(call, call.arguments[2]))}
        compiler = self._compiler(call, tool, folder, env) if suffixes_of(tool.name) else None
        own = env.get("PYTHONPATH", "")
        path = self._spool.before(own) if ROOM in env and self._spool.site not in own.split(os.pathsep) else None
        if compiler or path:
            seized = threading.Event()
            threading.Thread(target=self._follow, args=(call.thread, compiler, path, seized), daemon=True).start()
            seized.wait()

    def _compiler(self, call: Call, tool: Path, folder: Path, env: dict[str, str]) -> CompilerCall | None:
        stdin = call.opened(0) if os.path.lexists(f"/proc/{call.thread}/fd/0") else ""
        compiler = CompilerCall.of(tool, _strings(call, call.arguments[1])[1:], folder, stdin, env)
        outer = self._followed.get(_parent(call.thread), (None, None))[1]
        if not compiler or (outer and outer.source and outer.source == compiler.source):
            return None  # A wrapper is recorded, and not the tool behind it.
        with self._lock:  # The job has gone on from these errors, so it expected them.
            while self._errors:
                shutil.rmtree(self._errors.pop(), ignore_errors=True)
        return compiler

    def _follow(self, pid: int, compiler: CompilerCall | None, path: str | None, seized: threading.Event) -> None:
        tracee = None
        try:
            with suppress(OSError, LookupError, ValueError):
                tracee = Tracee(pid, reads_input=bool(compiler and not compiler.source))
                self._followed[pid] = tracee, compiler
                seized.set()
                for _ in tracee.programs():
                    if path:
                        set_variable(pid, "PYTHONPATH", path, ROOM)
                        path = None
                    if not compiler:
                        self._followed.pop(pid)  # Once released, it may start a compiler at once.
                        tracee.release()
                if compiler and tracee.status and tracee.status != -signal.SIGPIPE:
                    self._record(compiler, tracee)
        finally:
            seized.set()
            if self._followed.get(pid, (None,))[0] is tracee:
                self._followed.pop(pid, None)

    def _record(self, compiler: CompilerCall, tracee: Tracee) -> None:
        """A shell or a Python wrapper gives a signal as a status above 128."""
        is_crash = not 0 < (tracee.status or 0) <= 128
        with self._lock:
            if (compiler.source or tracee.input) and (self._crashes if is_crash else len(self._errors)) < MOST_KEPT:
                index, files = compiler.recording(bytes(tracee.input))
                if is_crash:
                    self._spool.add(index, files)
                    self._crashes += 1
                else:
                    self._errors.append(
                        self._spool.add({**index, "raised": STATUS, "message": str(tracee.status)}, files)
                    )


def _strings(call: Call, address: int) -> list[str]:
    """The texts that a null-terminated array of the caller's points to."""
    found: list[str] = []
    with open(f"/proc/{call.thread}/mem", "rb") as memory:
        while address:
            memory.seek(address + 8 * len(found))
            if not (pointer := struct.unpack("Q", memory.read(8))[0]):
                break
            memory.seek(pointer)
            text = b""
            while b"\0" not in text and len(text) < LONGEST_WORD and (more := memory.read1()):
                text += more
            found.append(os.fsdecode(text.partition(b"\0")[0]))
    return found


def _parent(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
