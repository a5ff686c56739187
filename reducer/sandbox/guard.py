"""Answers the system calls with which one job reaches out of its folder.

Under Landlock it refuses what Landlock cannot. In a watched run it also brings in the user's files as they are asked
for, and notes what the sandbox withholds. In a run that pretends, all that seems to be granted, though nothing outside
changes; if the failure is then another, it was the sandbox's doing.

The server loads this file: Python 3.8+ and the standard library only.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import shutil
import socket
from typing import Any

from .syscalls import AT_FDCWD, LIBC, NUMBER, WRITING, Call, Listener, intercept
from .users_files import UsersFiles

# For each call and each file that it names, the positions of a descriptor and of a path among its arguments.
PATH, AT, OPEN_FILE = ((None, 0),), ((0, 1),), ((0, None),)
OPENS = {"open": PATH, "openat": AT}
LOOKS = {
    **dict.fromkeys(("stat", "lstat", "access", "execve", "chdir"), PATH),
    **dict.fromkeys(("newfstatat", "statx", "faccessat", "faccessat2"), AT),
}
ENTRIES = {
    **dict.fromkeys(("mkdir", "rmdir", "unlink", "creat"), PATH),
    **dict.fromkeys(("mkdirat", "unlinkat"), AT),
    **dict.fromkeys(("rename", "link"), ((None, 0), (None, 1))),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), ((0, 1), (2, 3))),
    "symlink": ((None, 1),),
    "symlinkat": ((1, 2),),
}
METADATA = {  # Landlock has no rule for these.
    **dict.fromkeys(("truncate", "chmod", "chown", "lchown", "utime", "utimes"), PATH),
    **dict.fromkeys(("setxattr", "lsetxattr", "removexattr", "lremovexattr"), PATH),
    **dict.fromkeys(("fchmodat", "fchmodat2", "fchownat", "futimesat", "utimensat"), AT),
    **dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr"), OPEN_FILE),
}
FILES: dict[str, Any] = {**OPENS, **LOOKS, **ENTRIES, **METADATA}
FLAGS = {"open": 1, "openat": 2}
STAT_BYTES = 144 if os.uname().machine == "x86_64" else 128
RESULTS = {"stat": (1, STAT_BYTES), "lstat": (1, STAT_BYTES), "newfstatat": (2, STAT_BYTES), "statx": (4, 256)}


class Guard:
    def __init__(self, job: dict[str, Any]) -> None:
        self.cwd, self.rules, self.watch = job["cwd"], job["rules"], job["watch"]
        self.files = UsersFiles(self.cwd, self.watch) if self.watch else None
        self.pretends: list[str] = self.watch["pretend"] if self.watch else []
        self.shadows = os.path.join(os.path.dirname(self.cwd), "shadows")
        self.withheld: dict[str, str] = {}  # Each path or address leads to what the job wanted of it.
        self.servers: set[str] = set()
        self.listener: Listener | None = None
        self._own, self._jobs = socket.socketpair()

    def submit(self) -> None:
        """The job's process calls this first."""
        calls: dict[str, int | None] = dict.fromkeys(("connect", "listen", *(FILES if self.watch else METADATA)))
        if self.rules["alone"] and not self.watch:
            calls.update({**dict.fromkeys(ENTRIES), **FLAGS})
        with self._own, self._jobs, contextlib.suppress(OSError):
            intercept(calls, self._jobs)

    def listen(self) -> list[int]:
        """The server calls this after its fork. It then calls `serve` whenever the result can be read."""
        self._jobs.close()
        with self._own:
            self.listener = Listener.sent_through(self._own)
        return [self.listener.descriptor] if self.listener else []

    def serve(self) -> bool:
        """Returns whether more calls may come."""
        assert self.listener
        if call := self.listener.receive():
            result = None
            with contextlib.suppress(OSError, ValueError, OverflowError):  # The kernel refuses bad arguments itself.
                result = self._files(call) if call.name in FILES else self._network(call)
            self.listener.answer(call, result)
        return self.listener.has_callers

    def close(self) -> list[dict[str, str]]:
        """The records of what was seen."""
        if self.listener:
            os.close(self.listener.descriptor)
        brought = self.files.brought if self.files else {}
        return [
            *({"kind": "brought", "name": name, "source": source} for name, source in brought.items()),
            *({"kind": "withheld", "name": name, "use": use} for name, use in self.withheld.items()),
        ]

    def _files(self, call: Call) -> int | None:
        flags = call.arguments[FLAGS[call.name]] if call.name in FLAGS else 0
        writes = call.name in ENTRIES or call.name in METADATA or bool(flags & WRITING)
        paths: list[str] = []
        is_refused = False
        for folder, at in FILES[call.name]:
            path = "" if at is None else call.text(call.arguments[at])
            if not path and not writes:
                return None
            if not path.startswith("/"):
                path = os.path.join(call.opened(AT_FDCWD if folder is None else call.arguments[folder]), path)
            if not path.startswith("/") or path.startswith(("/dev/", "/proc/")):  # These are the sandbox's own affair.
                return None
            if self.files and path.startswith(os.path.dirname(self.cwd)):
                self._bring(self.files, path, flags)
            is_changed = writes and not (call.name in ("link", "linkat") and not paths)
            if is_changed or self.pretends:
                parent, name = os.path.split(path.rstrip("/"))
                # A call that makes or removes an entry does not follow a link in that place.
                path = os.path.join(os.path.realpath(parent), name) if call.name in ENTRIES else os.path.realpath(path)
            if is_changed and not path.startswith("/dev/") and self._is_closed(call, path):
                self.withheld[path], is_refused = "write", True
                path = self._shadow(path, None if flags & os.O_TRUNC else path) if self.pretends else path
            elif self.pretends and self._has_shadow(path):
                path = self.shadows + path
            paths.append(path)
        if any(path.startswith(self.shadows) for path in paths):
            return self._emulate(call, paths)
        return -errno.EROFS if is_refused else None

    def _bring(self, files: UsersFiles, path: str, flags: int) -> None:
        name = os.path.relpath(path, self.cwd)
        entry = name.partition("/")[0]
        if entry == "." and flags & os.O_DIRECTORY:
            files.show()
        if entry not in (".", ".."):
            files.touch(entry, entry == name and bool(flags & os.O_TRUNC))
        # A file above the current folder has no place in a bundle, nor has one whose name the bundle uses itself.
        if entry == ".." or entry in files.watch["reserved"]:
            source = files.source_of(name)
            if source and os.path.isfile(source) and not flags & WRITING and not os.path.lexists(path):
                self.withheld[source] = "read"
                if self.pretends:
                    self._shadow(os.path.normpath(path), source)

    def _is_closed(self, call: Call, path: str) -> bool:
        """Whether only the sandbox stands in the way of this change."""
        writable = self.rules["writable"]
        if writable is None or any(f"{path}/".startswith(f"{each}/") for each in writable):
            return False
        parent = os.path.dirname(path)
        if call.name.startswith("mkdir") and os.path.lexists(path):
            return False
        if call.name.startswith(("unlink", "rmdir")):
            return os.path.lexists(path) or self._has_shadow(path)
        return os.path.isdir(parent) or self._has_shadow(parent)

    def _has_shadow(self, path: str) -> bool:
        return os.path.lexists(self.shadows + path) and not os.path.isdir(path)

    def _shadow(self, path: str, source: str | None) -> str:
        shadow = self.shadows + path
        os.makedirs(os.path.dirname(shadow), exist_ok=True)
        if source and os.path.isfile(source) and not os.path.lexists(shadow):
            shutil.copy(source, shadow)
        return shadow

    def _emulate(self, call: Call, paths: list[str]) -> int | None:
        """Make the call here, on these paths."""
        assert self.listener
        if call.name in ("execve", "chdir"):
            return None
        if call.name in METADATA:
            return 0
        arguments: list[Any] = [ctypes.c_ulong(each) for each in call.arguments]
        for index, (_, at) in enumerate(FILES[call.name]):
            arguments[at] = os.fsencode(paths[index])
        if call.name.startswith("symlink"):
            arguments[0] = os.fsencode(call.text(call.arguments[0]))
        if call.name in RESULTS:
            at, size = RESULTS[call.name]
            arguments[at] = ctypes.create_string_buffer(size)
        result = int(LIBC.syscall(NUMBER[call.name], *arguments))
        if result < 0:
            return -ctypes.get_errno()
        if call.name in RESULTS:
            call.write(call.arguments[at], arguments[at].raw)
        return self.listener.give(call, result) if call.name in (*OPENS, "creat") else result

    def _network(self, call: Call) -> int | None:
        """A job may connect to its own servers, and to no other."""
        descriptor = f"/proc/{call.thread}/fd/{call.arguments[0]}"
        if self.rules["writable"] is None or not os.getxattr(descriptor, "system.sockprotoname").startswith(b"TCP"):
            return None
        if call.name == "listen":
            self.servers.add(str(os.stat(descriptor).st_ino))
            return None
        port = int.from_bytes(call.read(call.arguments[1], 4)[2:], "big")
        for table in filter(os.path.exists, (f"/proc/{call.thread}/net/tcp", f"/proc/{call.thread}/net/tcp6")):
            with open(table) as rows:
                if any(row[1].endswith(f":{port:04X}") and row[9] in self.servers for row in map(str.split, rows)):
                    self.withheld.pop(f"port {port}", None)  # It only came before its server.
                    return None
        self.withheld[f"port {port}"] = "connect"
        return 0 if f"port {port}" in self.pretends else -errno.ECONNREFUSED
