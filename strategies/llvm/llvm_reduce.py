"""Lets llvm-reduce propose the candidates, while the session runs and judges them.

llvm-reduce starts a test for each candidate. Ours is one line of shell that sends us the candidate's path through a
pipe and exits with our answer. If this process dies, that test dies of the broken pipe and llvm-reduce stops.
"""

import contextlib
import os
import re
import select
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from reducer.contracts import Program, Session

_START = 'exec "$@" 3>&1 4<&0 </dev/null >/dev/null 2>&1'
_TEST = 'echo "$0" >&3 && read -r answer <&4 && exit "$answer"'
_OF_LLVM = re.compile(r"(?:^|/)(?:ll[ci]|opt|clang|llvm-|mlir-)[^/]*$")
RELEASES = range(40, 11, -1)  # The newest is tried first. Releases before 12 are not looked for.
POLL_SECONDS = 0.5  # The budget is looked at this often while llvm-reduce works.
_RELEASE = re.compile(r"-\d+$")
# Left to itself, llvm-reduce tries fine edits of every block and operand before it deletes the first instruction.
COARSE = ("--delta-passes=functions,function-bodies,instructions", "--max-pass-iterations=1")


def find_tool(name: str, session: Session) -> str | None:
    """The tool of the same release as the command's, because the syntax of the IR changes between releases."""
    request = session.request
    words = [word for each in session.best.command.words for word in each.split()]
    named = [Path(found) for word in filter(_OF_LLVM.search, words) if (found := request.which(word))]
    places = [str(path.resolve().with_name(name)) for path in named]
    places += [str(path.with_name(name + release[0])) for path in named if (release := _RELEASE.search(path.name))]
    return next(filter(None, map(request.which, [*places, name, *(f"{name}-{n}" for n in RELEASES)])), None)


def run(tool: str, session: Session, read: Callable[[bytes], Program], *options: str) -> bool:
    """Shrink the session's best case. Whether llvm-reduce kept the failure, and came to its end without a fault."""
    start, reprinted, has_held = session.best, "", False
    with tempfile.TemporaryDirectory(prefix="reducer-llvm-") as folder:
        (content,) = start.program.files.values()
        Path(folder, start.program.name).write_bytes(bytes(content))
        test = ("--test=/bin/sh", "--test-arg=-c", f"--test-arg={_TEST}")
        with subprocess.Popen(
            ("/bin/sh", "-c", _START, "sh", tool, *options, *test, start.program.name),
            cwd=folder,
            env={**os.environ, "TMPDIR": folder},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        ) as process:
            assert process.stdin and process.stdout
            try:
                while session.seconds_left() > 0:
                    if not select.select([process.stdout], [], [], POLL_SECONDS)[0]:
                        continue
                    if not (line := os.fsdecode(process.stdout.readline()).rstrip("\n")):
                        return process.wait() == 0 and has_held
                    case = start.with_program(read(Path(folder, line).read_bytes()))
                    holds = case.digest == session.best.digest or session.holds("llvm-reduce", case)
                    # The first candidate is the input as llvm-reduce prints it, and a refusal would end llvm-reduce.
                    # That text may move a bad pointer, and smaller ones may move it back.
                    reprinted, has_held = reprinted or case.digest, has_held or holds
                    with contextlib.suppress(BrokenPipeError):  # llvm-reduce goes on while the bundle is written.
                        process.stdin.write(b"0\n" if holds or case.digest == reprinted else b"1\n")
                    if holds and case.size < session.best.size:
                        session.attempt("llvm-reduce", case)
                return True
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
