"""Runs a command with no network, and measures its whole process tree."""

import contextlib
import itertools
import lzma
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
SHRINK = (sys.executable, "-m", "reducer", "shrink")
OFFLINE = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh")
QUIET = {"ORT_DISABLE_TELEMETRY": "1", "RAY_USAGE_STATS_ENABLED": "0"}
CACHED = {"PYTHONDONTWRITEBYTECODE": ""}  # Otherwise a tool that is installed as source is compiled at every start.


@dataclass
class Usage:
    seconds: float = 0
    cpu: float = 0  # This counts the whole process tree.
    own_cpu: float = 0
    memory: int = 0  # This is the peak of the whole tree's resident bytes.
    own_memory: int = 0
    status: int | None = None  # It is None where the command was still at work at the limit.


def measure(
    command: Sequence[str | Path],
    folder: Path,
    limit: float = 3600,
    env: Mapping[str, str] | None = None,
    each_look: Callable[[float], None] = lambda seconds: None,
) -> Usage:
    usage, seen, started = Usage(), set[psutil.Process](), time.monotonic()
    with open(folder / "output.log", "ab") as log:
        variables = {**os.environ, **QUIET, **CACHED, **(env or {})}
        job = subprocess.Popen(
            [*OFFLINE, *command], cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    top, looks = psutil.Process(job.pid), itertools.count()
    while not os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) and usage.seconds < limit:
        if next(looks) % 10 == 0:  # A look at the tree takes CPU time from what it measures.
            tree = [top, *top.children(recursive=True)]
            seen.update(tree)
            _look(usage, tree)
        usage.seconds = time.monotonic() - started
        each_look(usage.seconds)
        time.sleep(0.025)
    usage.seconds = time.monotonic() - started
    _look(usage, [top])
    usage.status = job.poll()
    for process in seen:  # psutil checks that an id still belongs to the process that it saw.
        with contextlib.suppress(psutil.Error):
            process.kill()
    job.wait()
    return usage


def _look(usage: Usage, tree: list[psutil.Process]) -> None:
    cpu, memory = 0.0, 0
    for process in tree:
        with contextlib.suppress(psutil.Error), process.oneshot():
            times, resident = process.cpu_times(), process.memory_info().rss
            cpu, memory = cpu + sum(times[:4]), memory + resident
            if process is tree[0]:
                usage.own_cpu, usage.own_memory = sum(times[:2]), max(usage.own_memory, resident)
    usage.cpu, usage.memory = max(usage.cpu, cpu), max(usage.memory, memory)


def copy_sample(name: str, folder: Path) -> Path:
    source = ROOT / "samples" / name
    folder.mkdir(parents=True, exist_ok=True)
    if source.suffix != ".xz":
        return Path(shutil.copy(source, folder))
    target = folder / source.stem
    target.write_bytes(lzma.decompress(source.read_bytes()))
    return target


def size_of(data: bytes, suffix: str) -> int:
    """Nodes of an ONNX model; words and punctuation marks of anything else."""
    if suffix == ".onnx":
        import onnx

        return len(onnx.load_from_string(data).graph.node)
    return sum(1 for _ in re.finditer(rb"\w+|[^\w\s]", data))


def print_table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (heads, ["---"] * len(heads), *rows):
        print("| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row) + " |", flush=True)
