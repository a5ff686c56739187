"""Outlives the process that watches a job: heir.py SPOOL BUNDLE DESCRIPTOR.

A job's daemons start programs long after it has ended, and each such call waits for an answer. And if the watcher is
killed, or is itself the process that crashes, someone must still save the recording.
"""

import os
import select
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ALL_IS_SAVED = b"!"


@contextmanager
def heir(spool: Path, bundle: Path) -> Iterator[socket.socket]:
    """The job's listener may be sent through the result. If the block does not reach its end, as after a second
    Ctrl-C, the heir saves the recording and removes the spool.
    """
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            command = [sys.executable, "-P", "-m", __name__, str(spool), str(bundle), str(theirs.fileno())]
            quiet = subprocess.DEVNULL
            subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, pass_fds=[theirs.fileno()], cwd="/")
        yield ours
        with suppress(OSError):
            ours.send(_ALL_IS_SAVED)


def main(folder: str, bundle: str, descriptor: str) -> None:
    if os.fork():
        return
    os.setsid()
    channel, descriptors, said = socket.socket(fileno=int(descriptor)), [], b"."
    while said not in (b"", _ALL_IS_SAVED):
        said, sent, _, _ = socket.recv_fds(channel, 1, 1)
        descriptors += sent
    from ..sandbox.syscalls import Listener

    for listener in map(Listener, descriptors):
        while listener.has_callers:
            select.select([listener.descriptor], [], [])
            if call := listener.receive():
                listener.answer(call)
    if not said:
        from .bundles import save_what_is_left

        save_what_is_left(Path(folder), Path(bundle))


if __name__ == "__main__":
    main(*sys.argv[1:])
