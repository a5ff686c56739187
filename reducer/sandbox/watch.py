"""Measures a running job against its limits."""

import contextlib
import os
import threading
import time
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import psutil

from ..contracts.jobs import Accident
from .executor import Limits

WATCH_SECONDS = 0.2  # A look costs a few milliseconds, and most runs end before the first.
_SCANNING = threading.Lock()


def _bytes_under(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += max(os.lstat(os.path.join(parent, name)).st_blocks * 512, 4096)
    return total


def _memory(processes: list[psutil.Process], proportional: bool) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += getattr(process.memory_full_info(), "pss", 0) if proportional else process.memory_info().rss
    return total


@lru_cache(maxsize=1)
def _children(tick: int) -> dict[int, list[psutil.Process]]:
    """Scanning every process is the slow part, so all workers share one scan a tick."""
    children = defaultdict(list)
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            children[process.ppid()].append(process)
    return dict(children)


def _descendants(root: int) -> list[psutil.Process]:
    with _SCANNING:
        children = _children(int(time.monotonic() / WATCH_SECONDS))
    found = list(children.get(root, ()))
    for process in found:
        found += children.get(process.pid, ())
    return found


def breach(keeper: int, folder: Path, limits: Limits) -> Accident | None:
    processes = _descendants(keeper)
    if len(processes) > limits.processes:
        return "processes"
    # Resident sizes count the pages that forks share many times over; the exact figure is slow, so it only confirms.
    if _memory(processes, False) > limits.memory and (not psutil.LINUX or _memory(processes, True) > limits.memory):
        return "memory"
    if _bytes_under(folder) > limits.disk:
        return "disk"
    return None
