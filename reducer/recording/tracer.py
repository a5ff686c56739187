"""Follows one process of a job with ptrace, from just before it starts a program. Nothing else is ever traced.

The tracer hears of the process's end before its parent does, and so before a temporary input is deleted.
"""

import ctypes
import os
import signal
import struct
import threading
from collections.abc import Iterator

CONT, DETACH, SYSCALL, SEIZE, LISTEN, GET_SYSCALL_INFO = 7, 17, 24, 0x4206, 0x4208, 0x420E
MARK_SYSCALLS, STOP_AT_EXEC, EXEC_EVENT, STOP_EVENT, AT_SYSCALL = 1, 0x10, 4, 128, 0x80 | signal.SIGTRAP
ENTRY, EVERY_KIND = 1, 0x40000000
READ = {"x86_64": 0, "aarch64": 63}.get(os.uname().machine)
LARGEST_INPUT = 1 << 30  # More than this is not recorded, to bound the memory and the disk that watching takes.
LIBC = ctypes.CDLL(None, use_errno=True)


def _ptrace(request: int, pid: int, address: int = 0, data: object = 0) -> None:
    data = ctypes.c_long(data) if isinstance(data, int) else data
    if LIBC.ptrace(ctypes.c_long(request), ctypes.c_long(pid), ctypes.c_long(address), data) < 0:
        raise OSError(ctypes.get_errno(), "ptrace was refused")


class Tracee:
    """One thread must make it and use it. If that thread ends, the process goes on alone."""

    def __init__(self, pid: int, reads_input: bool) -> None:
        self.pid, self.input = pid, bytearray()
        self.status: int | None = None  # Once it has ended, this is its status, which is negative for a signal.
        self._reads_input, self._buffer = reads_input, 0
        self._is_wanted, self._released = False, threading.Event()
        _ptrace(SEIZE, pid, 0, MARK_SYSCALLS | STOP_AT_EXEC)

    def programs(self) -> Iterator[None]:
        """Yields when the process has loaded a program and not yet begun it. Ends when the process does."""
        while True:
            info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT | EVERY_KIND)
            assert info
            if info.si_code != os.CLD_TRAPPED:
                self.status = info.si_status if info.si_code == os.CLD_EXITED else -info.si_status
                return
            event, number = divmod(info.si_status, 256)
            if event == EXEC_EVENT:
                yield
            elif number == AT_SYSCALL:
                self._copy_input()
            passed_on = 0 if event or number == AT_SYSCALL else number
            try:
                if self._is_wanted:
                    return _ptrace(DETACH, self.pid, 0, 0 if passed_on == signal.SIGURG else passed_on)
                is_suspended = event == STOP_EVENT and number != signal.SIGTRAP
                _ptrace(LISTEN if is_suspended else SYSCALL if self._reads_input else CONT, self.pid, 0, passed_on)
            except ProcessLookupError:  # It was killed meanwhile.
                continue
            finally:
                if self._is_wanted:
                    self._released.set()

    def release(self) -> None:
        """Let the process go at its next stop."""
        self._is_wanted = True

    def hand_over(self) -> None:
        """Another thread calls this, so that a debugger or a leak checker of the job can have the process."""
        self.release()
        os.kill(self.pid, signal.SIGURG)  # A process ignores this signal, but stops for it when traced.
        self._released.wait(1)

    def _copy_input(self) -> None:
        """What comes through a pipe can be seen only as the process reads it."""
        info = ctypes.create_string_buffer(88)
        _ptrace(GET_SYSCALL_INFO, self.pid, len(info), info)
        kind, first, descriptor, buffer = struct.unpack_from("B23xqQQ", info.raw)
        if kind == ENTRY:
            self._buffer = buffer if (first, descriptor) == (READ, 0) else 0
        elif self._buffer and first >= 0:
            with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
                self.input += os.pread(memory.fileno(), first, self._buffer)
            self._reads_input = first > 0 and len(self.input) <= LARGEST_INPUT


def set_variable(pid: int, name: str, value: str, room: str) -> None:
    """Change the environment of a program that has not begun. The text goes at the end of the variable `room`."""
    text = os.fsencode(f"{name}={value}")
    with open(f"/proc/{pid}/stat") as stat, open(f"/proc/{pid}/mem", "r+b", buffering=0) as file:
        stack, memory = int(stat.read().rpartition(")")[2].split()[25]), file.fileno()
        # The stack begins with the number of arguments, and then lists of pointers to them and to the variables.
        slot = stack + 8 * (struct.unpack("Q", os.pread(memory, 8, stack))[0] + 2)
        slots: dict[str, tuple[int, int]] = {}
        while address := struct.unpack("Q", os.pread(memory, 8, slot))[0]:
            slots.setdefault(os.fsdecode(os.pread(memory, 64, address).partition(b"=")[0]), (slot, address))
            slot += 8
        start = slots[room][1] + len(room) + 1
        free = os.pread(memory, 1 << 16, start).index(b"\0") - len(text)
        if free >= 0:
            os.pwrite(memory, text, start + free)
            os.pwrite(memory, struct.pack("Q", start + free), slots.get(name, slots[room])[0])
