"""Runs uv, which builds every environment."""

import math
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ..contracts import ReducerError
from ..progress import Progress

_PROGRESS = ContextVar[Progress]("progress")
_DEADLINE = ContextVar("deadline", default=math.inf)


class InstallFailed(ReducerError):
    pass


class OutOfTime(ReducerError):
    def __init__(self) -> None:
        super().__init__("The budget ran out while a toolchain was being installed or built; raise --budget.")


@contextmanager
def until(deadline: float, progress: Progress) -> Iterator[None]:
    """Within this block, whatever installs or builds a toolchain is shown, and is ended at the deadline."""
    earlier_deadline, earlier_progress = _DEADLINE.set(deadline), _PROGRESS.set(progress)
    try:
        yield
    finally:
        _DEADLINE.reset(earlier_deadline)
        _PROGRESS.reset(earlier_progress)


@contextmanager
def shown(doing: str) -> Iterator[None]:
    progress, started = _PROGRESS.get(Progress()), time.monotonic()
    progress.stage(doing)
    yield
    progress.note(f"Spent {time.monotonic() - started:.0f} s {doing}.")


def run_in_time(command: Sequence[str], text: str = "", **options: Any) -> subprocess.CompletedProcess[str]:
    """`text` is the command's standard input."""
    left, pipe = _DEADLINE.get() - time.monotonic(), subprocess.PIPE
    streams: dict[str, Any] = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "errors": "replace"}
    with subprocess.Popen(command, process_group=0, **streams, **options) as process:
        try:
            printed, errors = process.communicate(text, timeout=max(left, 0) if left < math.inf else None)
        except BaseException as stop:
            os.killpg(process.pid, signal.SIGKILL)
            raise OutOfTime if isinstance(stop, subprocess.TimeoutExpired) else stop from None
    return subprocess.CompletedProcess(command, process.returncode, printed, errors)


def uv(
    *arguments: str | Path, text: str = "", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin

    return run_in_time([find_uv_bin(), "--color", "never", *map(str, arguments)], text, env=env)
