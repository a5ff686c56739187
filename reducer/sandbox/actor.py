"""A Ray actor with a local executor of its own, so that the sandbox on a node is the same as here."""

import os
import shutil
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from ..contracts import Job, Run
from .executor import Cancel, Cancelled, Limits
from .local import LocalExecutor

StoredFile = tuple[str, list[Any]]  # A large file has an identity, and references to its pieces.


def _with_own_path(job: Job) -> Job:
    folders = filter(None, (job.env.get("PATH"), os.environ.get("PATH", os.defpath)))
    return replace(job, env={**job.env, "PATH": os.pathsep.join(folders)})


class Actor:
    def __init__(self, width: int, limits: Limits) -> None:
        self._executor = LocalExecutor(width, limits)
        self._cancels: dict[int, Cancel] = {}
        self._folder = Path(tempfile.mkdtemp(prefix="reducer-"))
        self._unpacking = threading.Lock()

    def ready(self) -> None:
        pass

    def prepare(self, job: Job, count: int | None) -> None:
        self._executor.prepare(_with_own_path(job), count)

    def run(self, serial: int, job: Job, stored: dict[str, StoredFile]) -> Run | str | None:
        """A string says what this node lacks, and None says that the run was cancelled."""
        if (job := _with_own_path(job)).lacks_its_tool:
            return f"The Ray node {ray.util.get_node_ip_address()} lacks the toolchain: it has no {job.argv[0]}."
        files = {**job.files, **{name: self._unpack(*file) for name, file in stored.items()}}
        try:
            return self._executor.run(replace(job, files=files), self._cancels.setdefault(serial, Cancel()))
        except Cancelled:
            return None
        finally:
            del self._cancels[serial]

    def cancel(self, serial: int) -> None:
        self._cancels.setdefault(serial, Cancel()).request()

    def close(self) -> None:
        self._executor.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _unpack(self, identity: str, pieces: list[Any]) -> Path | bytes:
        if not identity.startswith("file-"):
            return b"".join(ray.get(pieces))
        path = self._folder / identity
        with self._unpacking:
            if not path.exists():
                with path.open("wb") as file:
                    file.writelines(map(ray.get, pieces))
        return path
