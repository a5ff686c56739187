"""The cores and the memory that this process may use, which a container or a batch job may limit."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

ROOT, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup from this process's own up to the root that sets them."""
    rows = [row.split(":", 2) for row in MEMBERSHIP.read_text().splitlines()] if MEMBERSHIP.exists() else []
    for _, controllers, path in rows:
        if controller in controllers.split(",") or not controllers:
            own = Path(path.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # Without a limit, the file is missing or says "max".
                    texts = ((ROOT / controllers / folder / name).read_text() for name in names)
                    yield [int(word) for text in texts for word in text.split()]


def cores() -> int:
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (*_settings("cpu", "cpu.max"), *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min([own, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def memory() -> int:
    limits = (*_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes"))
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])
