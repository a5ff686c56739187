"""Stand-in compilers, for the engine and the sandbox."""

import lzma
import os
import time
from pathlib import Path

import psutil
from reducer.oracles.common.command import CommandOracle

from reducer.contracts import Plan


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def numbers(path, count=200):
    path.write_text("".join(f"line{n}\n" for n in range(count)))
    return path


def needing(*lines):
    """A shell condition: the input holds these lines."""
    return " && ".join(f'grep -qx {line} "$1"' for line in lines)


def crashing(message="boom"):
    return f"echo 'LLVM ERROR: {message}'; exit 1"


def compiler(folder, *lines, before=""):
    """Crashes on an input that holds all of `lines`."""
    return script(folder / "cc.sh", f"{before}\nif {needing(*lines)}; then {crashing()}; fi")


def offering(monkeypatch, alternatives):
    """The back end for any command offers these alternatives in its plan."""
    monkeypatch.setattr(
        CommandOracle, "plan", lambda self, first: Plan(first, None, alternatives=tuple(alternatives(self, first)))
    )


def unpack(source, folder):
    target = folder / source.stem
    target.write_bytes(lzma.decompress(source.read_bytes()))
    return target


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def processes_marked(mark):
    """Those that inherited the test's own variable."""
    found = []
    for process in psutil.process_iter():
        try:
            if process.pid != os.getpid() and process.environ().get("TEST_MARK") == str(mark):
                found.append(process.cmdline())
        except psutil.Error:
            pass
    return found


def shared_files(bundle):
    return [path for path in Path(bundle).rglob("*") if path.is_file() and ".local" not in path.parts]
