"""mirage_watch.py SECONDS PATTERN SCRIPT [ARGUMENT...]: run it, and exit 0 once it outlasts SECONDS or prints PATTERN.

Mirage's search holds the interpreter's lock, so only another process can stop it.
"""

import os
import re
import runpy
import select
import signal
import sys
import time

OVERLAP = 200  # A match may span two reads.


def watch(child: int, source: int, seconds: float, pattern: bytes) -> int:
    deadline, recent = time.monotonic() + seconds, b""
    while time.monotonic() < deadline and select.select([source], [], [], max(deadline - time.monotonic(), 0))[0]:
        chunk = os.read(source, 1 << 16)
        if not chunk:
            status = os.waitpid(child, 0)[1]
            return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        sys.stdout.buffer.write(chunk)
        recent = recent[-OVERLAP:] + chunk
        if re.search(pattern, recent):
            break
    os.kill(child, signal.SIGKILL)
    return 0


if __name__ == "__main__":
    source, sink = os.pipe()
    child = os.fork()
    if child:
        os.close(sink)
        sys.exit(watch(child, source, float(sys.argv[1]), sys.argv[2].encode()))
    os.dup2(sink, 1)
    os.dup2(sink, 2)
    del sys.argv[:3]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")
