"""Takes snapshots of a job's threads with ptrace: of one that gets a fatal signal, or of those that are busy.

The server loads this file, so it runs under the toolchain's interpreter: Python 3.8+ and the standard library only.
Where ptrace is forbidden, the job runs unwatched and there is no snapshot.
"""

from __future__ import annotations

import base64
import contextlib
import ctypes
import os
import signal
from pathlib import Path
from typing import Any, Iterator

TRACEME, CONT, SETOPTIONS, GETSIGINFO, GETREGS = 0, 7, 0x4200, 0x4202, 12
SEIZE, INTERRUPT, DETACH = 0x4206, 0x4207, 17
FOLLOW_EVERYTHING = 0x10001E  # This follows forks, threads and execs, and ends them all if the server dies.
ALL_CHILDREN = 0x40000000
FATAL = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT, signal.SIGTRAP)
STACK_POINTER, PAGE, STACK_PAGES = 19, 4096, 128
LIBC = ctypes.CDLL(None)
LIBC.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


def submit() -> None:
    """The job's process calls this first, and waits until the server has set its options."""
    if not LIBC.ptrace(TRACEME, 0, None, None):
        os.kill(os.getpid(), signal.SIGSTOP)


def snapshot(thread: int, number: int, address: int) -> dict[str, Any]:
    registers = (ctypes.c_ulong * 27)()
    LIBC.ptrace(GETREGS, thread, None, registers)
    start, pages = registers[STACK_POINTER] // PAGE * PAGE, []
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory, open(f"/proc/{thread}/maps", "rb") as maps:
        for page in range(STACK_PAGES):
            try:
                pages.append(os.pread(memory.fileno(), PAGE, start + page * PAGE))
            except (OSError, OverflowError):  # After a stack overflow, the first pages are not mapped.
                pages.append(bytes(PAGE))
        return {
            "signal": number,
            "overflow": abs(address - registers[STACK_POINTER]) < 16 * PAGE,
            "registers": list(registers),
            "maps": os.fsdecode(maps.read()),
            "start": start,
            "stack": base64.b64encode(b"".join(pages)).decode(),
        }


def _running(process: str, mark: bytes) -> Iterator[int]:
    """The threads of a process and of its descendants that are on a core or wait for one, and have this variable."""
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{process}/task").iterdir():
            is_running = (task / "stat").read_bytes().rpartition(b")")[2].split()[0] == b"R"
            if is_running and mark in (task / "environ").read_bytes():
                yield int(task.name)
            for child in (task / "children").read_text().split():
                yield from _running(child, mark)


def sample(child: int, mark: bytes = b"") -> list[dict[str, Any]]:
    """A snapshot of one busy thread of the job, if it has any. The thread stops only for that moment."""
    for thread in reversed(list(_running(str(child), mark))):
        if not LIBC.ptrace(SEIZE, thread, None, None):
            LIBC.ptrace(INTERRUPT, thread, None, None)
            # It may have ended meanwhile. The job's own status is then left for the server to collect.
            seen = os.waitid(os.P_PID, thread, os.WSTOPPED | os.WEXITED | os.WNOWAIT | ALL_CHILDREN)
            if seen and seen.si_code != os.CLD_TRAPPED:
                if thread != child:
                    os.waitpid(thread, ALL_CHILDREN)
                return []
            status = os.waitpid(thread, ALL_CHILDREN)[1]
            try:
                return [snapshot(thread, 0, 0)]
            except OSError:
                return []
            finally:
                LIBC.ptrace(DETACH, thread, None, 0 if status >> 16 else os.WSTOPSIG(status))
    return []


class Debugger:
    def __init__(self) -> None:
        self.fatal: dict[str, Any] | None = None  # The snapshot of the first process that a signal ended.
        self._faults: dict[int, dict[str, Any]] = {}

    def wait(self, child: int, flags: int) -> tuple[int, int]:
        """Does what `os.waitpid` does, and lets every thread that has stopped go on."""
        while True:
            thread, status = os.waitpid(-1, flags | ALL_CHILDREN)
            if thread and os.WIFSTOPPED(status):
                self._resume(thread, status)
                continue
            fault = self._faults.pop(thread, None)
            if fault and os.WIFSIGNALED(status) and os.WTERMSIG(status) in FATAL:
                self.fatal = self.fatal or fault
            if thread in (0, child):
                return thread, status

    def _resume(self, thread: int, status: int) -> None:
        number = os.WSTOPSIG(status)
        if number == signal.SIGSTOP or status >> 16:
            LIBC.ptrace(SETOPTIONS, thread, None, FOLLOW_EVERYTHING)
            number = 0
        elif number in FATAL:
            info = (ctypes.c_int * 32)()
            LIBC.ptrace(GETSIGINFO, thread, None, info)
            # A handler that reports a fault then sends the signal to itself again, from a place that tells nothing.
            if info[2] > 0 or thread not in self._faults:
                with contextlib.suppress(OSError):
                    self._faults[thread] = snapshot(thread, number, ctypes.c_ulong.from_buffer(info, 16).value)
        LIBC.ptrace(CONT, thread, None, number)
