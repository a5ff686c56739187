"""Measures a running job against its limits."""

import contextlib
import os
from pathlib import Path

import psutil

from ..contracts.jobs import Accident
from .executor import Limits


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


def breach(keeper: int, folder: Path, limits: Limits) -> Accident | None:
    try:
        processes = psutil.Process(keeper).children(recursive=True)
    except psutil.Error:
        return None
    if len(processes) > limits.processes:
        return "processes"
    # Resident sizes count the pages that forks share many times over; the exact figure is slow, so it only confirms.
    if _memory(processes, False) > limits.memory and (not psutil.LINUX or _memory(processes, True) > limits.memory):
        return "memory"
    if _bytes_under(folder) > limits.disk:
        return "disk"
    return None
