"""Chooses the strongest isolation that works on this machine, and builds the command line that applies it."""

import glob
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ..contracts import ReducerError
from . import keeper, syscalls

LEVELS = ("bubblewrap", "landlock", "none")
_DEVICES = ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg")
_BUBBLEWRAP = (
    *("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL"),
    *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--as-pid-1", "--die-with-parent"),
)


def _works(level: str) -> bool:
    if level == "bubblewrap":
        probe = [*_BUBBLEWRAP, "--", "true"]  # Releases before 0.3 refuse the `--`.
        return bool(shutil.which("bwrap")) and not subprocess.run(probe, capture_output=True).returncode
    return level == "none" or keeper.landlock_version() > 1 or can_watch()


@cache
def can_watch() -> bool:
    """Whether a job's system calls can be answered. Some containers, and kernels before 5.9, do not allow that."""
    return not subprocess.run([sys.executable, "-I", "-S", syscalls.__file__], capture_output=True).returncode


def rules(level: str, folder: Path, writable: Sequence[str]) -> dict[str, Any]:
    """What the guard of a job must know. Without Landlock, and under its first version, it alone refuses writes."""
    is_guarded = level == "landlock" and can_watch()
    return {
        "writable": None if level == "none" else [os.path.realpath(path) for path in (str(folder), *writable)],
        "guarded": is_guarded,
        "alone": is_guarded and keeper.landlock_version() <= 1,
    }


@cache
def choose(wanted: str) -> str:
    if wanted == "auto":
        return next(filter(_works, LEVELS))
    if wanted not in LEVELS:
        raise ReducerError(f"--sandbox takes auto, {', '.join(LEVELS)}, not {wanted!r}.")
    if not _works(wanted):
        raise ReducerError(f"{wanted} does not work on this machine; leave --sandbox out to use what does.")
    return wanted


def isolated(command: Sequence[str], level: str, folder: Path, writable: Sequence[str]) -> list[str]:
    """`command` under a keeper, able to write only in `folder` and `writable`."""
    devices = [path for pattern in _DEVICES for path in glob.glob(pattern)]
    landlock: list[object] = []
    if level == "bubblewrap":
        # Bubblewrap cannot mount on a symbolic link.
        binds = [word for path in map(os.path.realpath, (str(folder), *writable)) for word in ("--bind", path, path)]
        binds += [word for path in devices for word in ("--dev-bind", path, path)]
        command = [*_BUBBLEWRAP, *binds, "--", *command]
    elif level == "landlock":
        # GPU drivers name their threads through /proc, and multiprocessing keeps semaphores in /dev/shm.
        shared = filter(os.path.exists, ("/dev/null", "/dev/zero", "/dev/shm", "/proc"))
        landlock = [[str(folder), *writable, *devices, *shared], can_watch()]
    return [sys.executable, "-I", "-S", keeper.__file__, str(folder), json.dumps(landlock), *command]
