"""Stops chosen system calls of a process and its descendants, until a listener has answered them.

This is seccomp's user notification, of Linux 5.9 and later. Unlike a debugger, it disturbs no sanitizer and costs
nothing for other calls. The server loads this file: Python 3.8+ and the standard library only.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
import sys
from typing import Mapping, NamedTuple  # noqa: UP035

# The numbers of the calls on x86-64 and on AArch64, which lacks the older ones.
NUMBERS = {
    "open": (2, None),
    "openat": (257, 56),
    "creat": (85, None),
    "execve": (59, 221),
    "chdir": (80, 49),
    "stat": (4, None),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "rmdir": (84, None),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "truncate": (76, 45),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "connect": (42, 203),
    "listen": (50, 201),
    "ptrace": (101, 117),
    "seccomp": (317, 277),
}
ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # Its column above, and its name in a filter.
COLUMN, ARCHITECTURE = ARCHITECTURES.get(os.uname().machine, (0, 0))
NUMBER = {name: number for name, numbers in NUMBERS.items() if (number := numbers[COLUMN]) is not None}
NAME = {number: name for name, number in NUMBER.items()}

LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
SET_MODE_FILTER, KEEP_SPECULATION, NEW_LISTENER, PR_SET_NO_NEW_PRIVS = 1, 4, 8, 38
RECEIVE, SEND, ADD_DESCRIPTOR, CONTINUE, REPLACE = 0xC0502100, 0xC0182101, 0x40182103, 1, 1
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
LONGEST_PATH, AT_FDCWD = 4096, -100
LIBC = ctypes.CDLL(None, use_errno=True)


def intercept(calls: Mapping[str, int | None], channel: socket.socket) -> None:
    """Stop these calls from now on, and send their listener through the channel. Raises OSError where it cannot.

    A call that is given the position of its flags is stopped only when they ask to write.
    """
    release = tuple(int(part) for part in os.uname().release.replace("-", ".").split(".")[:2] if part.isdigit())
    if sys.platform != "linux" or not ARCHITECTURE or release < (5, 9):
        raise OSError(errno.ENOSYS, "system calls cannot be watched on this machine")
    allow, notify = (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, NOTIFY)
    steps = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, ARCHITECTURE), allow, (LOAD, 0, 0, 0)]
    for name, at in calls.items():
        then = [notify] if at is None else [(LOAD, 0, 0, 16 + 8 * at), (IF_ANY_BIT, 0, 1, WRITING), notify, allow]
        if name in NUMBER:
            steps += [(IF_EQUAL, 0, len(then), NUMBER[name]), *then]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in (*steps, allow)))
    program = struct.pack("HP", len(steps) + 1, ctypes.addressof(code))
    arguments = (NUMBER["seccomp"], SET_MODE_FILTER, NEW_LISTENER | KEEP_SPECULATION, program)
    listener = LIBC.syscall(*arguments)
    if listener < 0 and ctypes.get_errno() == errno.EACCES:  # Only an administrator may keep setuid programs working.
        LIBC.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        listener = LIBC.syscall(*arguments)
    if listener < 0:
        raise OSError(ctypes.get_errno(), "system calls cannot be watched on this machine")
    channel.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [listener]))])
    os.close(listener)


class Call(NamedTuple):
    serial: int
    thread: int
    name: str
    arguments: tuple[int, ...]

    def read(self, address: int, size: int) -> bytes:
        with open(f"/proc/{self.thread}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)

    def write(self, address: int, data: bytes) -> None:
        with open(f"/proc/{self.thread}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), data, address)

    def text(self, address: int, longest: int = LONGEST_PATH) -> str:
        return os.fsdecode(self.read(address, longest).partition(b"\0")[0]) if address else ""

    def opened(self, descriptor: int = AT_FDCWD) -> str:
        """What the caller has under this descriptor, by default its current folder."""
        descriptor = ctypes.c_int(descriptor).value
        return os.readlink(f"/proc/{self.thread}/" + ("cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}"))


class Listener:
    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.has_callers, self._poll = descriptor, True, select.poll()
        self._poll.register(descriptor, select.POLLIN)

    @classmethod
    def sent_through(cls, channel: socket.socket) -> Listener | None:
        """None where the other end was closed without one."""
        extras = channel.recvmsg(1, socket.CMSG_SPACE(4))[1]
        return cls(array.array("i", extras[0][2][:4])[0]) if extras else None

    def receive(self) -> Call | None:
        """The next call that waits. It must be answered."""
        events = sum(events for _, events in self._poll.poll(0))
        self.has_callers = not events & select.POLLHUP
        if events & select.POLLIN:
            with contextlib.suppress(OSError):  # A signal has taken the caller away.
                serial, thread, number, *arguments = struct.unpack(
                    "QI4xi12x6Q", fcntl.ioctl(self.descriptor, RECEIVE, bytes(80))
                )
                return Call(serial, thread, NAME[number], tuple(arguments))
        return None

    def answer(self, call: Call, result: int | None = None) -> None:
        """Without a result the kernel makes the call. A negative one is an error's number."""
        reply = (0, 0, CONTINUE) if result is None else (max(result, 0), min(result, 0), 0)
        with contextlib.suppress(OSError):
            fcntl.ioctl(self.descriptor, SEND, struct.pack("QqiI", call.serial, *reply))

    def give(self, call: Call, descriptor: int, place: int | None = None) -> int:
        """Move an open file to the caller, and return its number there."""
        request = struct.pack("QIIII", call.serial, 0 if place is None else REPLACE, descriptor, place or 0, 0)
        try:
            return int(fcntl.ioctl(self.descriptor, ADD_DESCRIPTOR, bytearray(request)))
        finally:
            os.close(descriptor)


if __name__ == "__main__":  # The exit status says whether this machine allows it.
    ends = socket.socketpair()
    intercept({}, ends[0])
