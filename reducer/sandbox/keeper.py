"""Starts one isolated server, and removes its processes and its folder when it or the reducer has ended.

usage: keeper.py FOLDER LANDLOCK_AS_JSON COMMAND...
It stands outside the isolation, so it can clean up even after `kill -9` of the reducer.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import resource
import runpy
import select
import shutil
import signal
import struct
import sys
from collections.abc import Callable

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # These numbers are the same on every architecture.
PR_SET_NO_NEW_PRIVS = 38
WRITE_FILE, REMOVE_AND_MAKE, REFER, TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
BIND_AND_CONNECT_TCP, SCOPE_SOCKETS_AND_SIGNALS = 3, 3
NEW_USERS, NEW_NETWORK, SET_INTERFACE_FLAGS, UP = 0x10000000, 0x40000000, 0x8914, 1
LIBC = ctypes.CDLL(None, use_errno=True)


def landlock_version() -> int:
    return int(LIBC.syscall(CREATE_RULESET, None, 0, 1)) if sys.platform == "linux" else -1


def succeeds(action: Callable[[], object]) -> bool:
    """Try it in a child, as it cannot be undone and may fail halfway."""
    child = os.fork()
    if not child:
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    return not os.waitpid(child, 0)[1]


def private_network() -> None:
    """Leave this process a loopback of its own, and no other interface."""
    import socket

    user, group = os.getuid(), os.getgid()
    if LIBC.unshare(NEW_NETWORK):
        if LIBC.unshare(NEW_USERS | NEW_NETWORK):
            raise OSError(ctypes.get_errno(), "no namespace can be made")
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))


def landlock(writable: list[str], is_guarded: bool) -> None:
    """Forbid writing elsewhere, the network, and signals to outsiders, as far as this kernel can."""
    version, is_private = landlock_version(), succeeds(private_network)
    if is_private:
        private_network()
    if version <= 1:  # The first would refuse every rename between folders, so the guard does its work.
        return
    writes = WRITE_FILE | REMOVE_AND_MAKE | REFER | (TRUNCATE if version >= 3 else 0)
    network = BIND_AND_CONNECT_TCP if version >= 4 and not (is_private or is_guarded) else 0
    handled = struct.pack("QQQ", writes, network, SCOPE_SOCKETS_AND_SIGNALS if version >= 6 else 0)
    ruleset = LIBC.syscall(CREATE_RULESET, handled, len(handled), 0)
    for path in writable:
        allowed = writes if os.path.isdir(path) else writes & (WRITE_FILE | TRUNCATE)
        LIBC.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, os.open(path, os.O_PATH)), 0)
    if LIBC.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or LIBC.syscall(RESTRICT_SELF, ruleset, 0):
        raise OSError(ctypes.get_errno(), "Landlock refused the rules")


def remove_tree(folder: str) -> None:
    """Also removes folders that a candidate made unreadable."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.exists(folder):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)
            for parent, names, _ in os.walk(folder):
                for path in (os.path.join(parent, name) for name in names):
                    if not os.path.islink(path):
                        os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


def main(folder: str, rules: str, *command: str) -> None:
    server = runpy.run_path(os.path.join(os.path.dirname(__file__), "server.py"))
    server["adopt_orphans"]()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    child = os.fork()
    if not child:
        try:
            if arguments := json.loads(rules):
                landlock(*arguments)
            os.execvp(command[0], command)
        finally:
            os._exit(127)
    watch = select.poll()
    watch.register(signals, select.POLLIN)
    watch.register(0, select.POLLHUP)  # The reducer's end of the requests has closed.
    # A child that is only stopped, as when a scheduler suspends the job, sends SIGCHLD too.
    while watch.poll() == [(signals, select.POLLIN)] and set(os.read(signals, 64)) == {signal.SIGCHLD}:
        if os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            break
    os.kill(child, signal.SIGKILL)
    server["end_descendants"]()
    remove_tree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
