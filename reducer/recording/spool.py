"""The temporary folder of one watched job: the hooks that its processes load, and the calls that they record."""

import json
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .. import plugins
from ..contracts.jobs import RECORDS
from ..contracts.recording import COMPARE_EVERY, INDEX, SITE, SPOOL, Rank, Recording, rank, ranked, recordings

MOST_KEPT = 4  # Later failures are nearly always echoes of the first.
# A process may replace PYTHONPATH before it starts another. This variable is room in which to put the hooks back.
ROOM, ROOM_BYTES = "REDUCER_ROOM", 4096
STATUS = "status"  # A child compiler that ends with a plain status is said to raise this, with that as its message.
PYTHON_FILE = "python"  # In a call's folder, it names the interpreter that made the call.


@dataclass(frozen=True)
class Spool:
    folder: Path

    @classmethod
    def create(cls) -> Self:
        spool = cls(Path(tempfile.mkdtemp(prefix="reducer-run-")).absolute())
        spool.calls.mkdir()
        for backend in plugins.backends():
            for name, data in backend.hooks().items():
                (spool.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (spool.folder / name).write_bytes(data)
        return spool

    @property
    def calls(self) -> Path:
        return self.folder / "calls"

    @property
    def started(self) -> float:
        return self.folder.stat().st_mtime

    @property
    def site(self) -> str:
        return str(self.folder / SITE)

    def variables(self, compare: int = 0) -> dict[str, str]:
        comparing = {COMPARE_EVERY: str(compare), RECORDS: str(self.calls / RECORDS)} if compare else {}
        return {SPOOL: str(self.calls), "PYTHONPATH": self.before(os.environ.get("PYTHONPATH")), **comparing}

    def verdicts(self) -> Counter[str]:
        """How the comparisons of the job's calls came out."""
        with suppress(OSError, ValueError), open(self.calls / RECORDS, "rb") as file:
            return Counter(record["verdict"] for record in map(json.loads, file) if "verdict" in record)
        return Counter()

    def before(self, path: str | None) -> str:
        return os.pathsep.join(filter(None, (self.site, path)))

    def add(self, index: Mapping[str, Any], files: Mapping[str, bytes]) -> Path:
        """Record a call from outside its process, as a hook would from inside."""
        process = Path(tempfile.mkdtemp(dir=self.calls))
        for name, data in as_a_process({**files, INDEX: json.dumps({"time": time.time(), **index}).encode()}).items():
            (process / name).parent.mkdir(exist_ok=True)
            (process / name).write_bytes(data)
        return process

    def prune(self) -> None:
        """Each process bounds its own part, but a job may start any number of them."""
        for folder, _ in _failures(self.calls, has_ended=False)[4 * MOST_KEPT :]:
            shutil.rmtree(folder, ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def as_a_process(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files of one call, laid out as those of a process that ended in it."""
    return {"under-way": b"\1", **{f"0/{name}": data for name, data in files.items()}}


def times(calls: Path) -> list[float]:
    """When each failure of a job that still runs came about."""
    return [index["time"] for _, index in _failures(calls, has_ended=False)]


def read(calls: Path, has_ended: bool = True, since: float = 0) -> list[Recording]:
    """The likeliest causes of the job's failure, in order. While it runs, only calls that have failed count."""
    files: dict[str, bytes] = {}
    for number, (folder, index) in enumerate(each for each in _failures(calls, has_ended) if each[1]["time"] >= since):
        with suppress(OSError):  # The process may have got over it meanwhile.
            own = {path.name: path.read_bytes() for path in folder.iterdir()} | {INDEX: json.dumps(index).encode()}
            files |= {f"{number}/{name}": data for name, data in as_a_process(own).items()}
        if len(recordings(files)) >= MOST_KEPT:
            break
    return recordings(files)


def _failures(calls: Path, has_ended: bool) -> list[tuple[Path, dict[str, Any]]]:
    """Only the indexes are read, since a long job has many calls saved that never failed."""
    counted = ranked((path.parent for path in calls.glob(f"*/*/{INDEX}")), Path.read_bytes, has_ended)
    return [each for each in counted if has_ended or rank(each[1])[0] != Rank.SUSPECT]
