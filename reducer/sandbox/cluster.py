"""Runs jobs on a Ray cluster. Each slot is an actor with a local executor of its own, so the sandbox is the same."""

import hashlib
import logging
import os
import queue
import shutil
import threading
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..contracts import Job, ReducerError, Run
from ..toolchains import cache_folder
from .executor import Cancel, Cancelled, Limits
from .local import LocalExecutor

LARGE = 1 << 20  # bytes; a larger file goes through the object store, once
PIECE = 1 << 28
REMEMBERED = 16  # large contents kept in the store
ATTEMPTS = 3
PLACEMENT_SECONDS = 120.0
GPU_SHARE = 0.25  # of a card, for one slot

Parcel = tuple[str, list[Any]]  # a large file's identity, and references to its pieces


class Slot:
    """Lives on a node."""

    def __init__(self, limits: Limits) -> None:
        self._executor = LocalExecutor(1, limits)
        self._cancels: dict[int, Cancel] = {}
        self._folder = cache_folder() / "cluster" / str(os.getpid())

    def ready(self) -> None:
        pass

    def run(self, serial: int, job: Job, parcels: dict[str, Parcel]) -> Run | str | None:
        """A string says what this node lacks; None that the run was cancelled."""
        import ray

        tool = job.argv[0]
        if tool.removeprefix("./") not in job.files and not shutil.which(tool):
            return f"The Ray node {ray.util.get_node_ip_address()} lacks the toolchain: it has no {tool}."
        files = dict(job.files)
        for name, (identity, pieces) in parcels.items():
            files[name] = self._unpack(identity, pieces)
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
        import ray

        if not identity.startswith("file-"):
            return b"".join(ray.get(pieces))
        path = self._folder / identity
        if not path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                for piece in pieces:
                    file.write(ray.get(piece))
        return path


class RayExecutor:
    def __init__(self, address: str, width: int | None, limits: Limits) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            import ray
        except ImportError:
            raise ReducerError("--ray needs Ray; install the `ray` extra, here and on each node.") from None
        self._ray, self._limits, self._ours = ray, limits, not ray.is_initialized()
        try:
            ray.init(address, ignore_reinit_error=True, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise ReducerError(f"No Ray cluster answers at {address}: {error}") from None
        cores = int(ray.cluster_resources().get("CPU", 1))
        self.width = min(width or cores, cores)
        self._lock, self._serial, self._closed = threading.Lock(), 0, False
        self._store: OrderedDict[str, list[Any]] = OrderedDict()
        self._actors: list[Any] = []
        self._idle: dict[bool, queue.LifoQueue[Any]] = {}

    def run(self, job: Job, cancel: Cancel) -> Run:
        large = {name: each for name, each in job.files.items() if isinstance(each, Path) or len(each) > LARGE}
        parcels = {name: self._parcel(content) for name, content in large.items()}
        job = replace(job, files={name: each for name, each in job.files.items() if name not in large})
        for _ in range(ATTEMPTS):  # a lost node's work is done again, on a slot that is left
            slot = self._take(job.gpu, cancel)
            try:
                answer = self._ask(slot, job, parcels, cancel)
            except self._ray.exceptions.RayActorError:
                self._replace(slot, job.gpu)
                continue
            self._idle[job.gpu].put(slot)
            if isinstance(answer, str):
                raise ReducerError(answer)
            if answer is None or self._closed:
                raise Cancelled
            return answer
        return Run(137, "", 0, accident="lost worker")

    def prepare(self, job: Job) -> None:
        """Slots are all started with the first job, and each starts its server with its own first."""

    def close(self) -> None:
        self._closed = True
        closing = [actor.close.remote() for actor in self._actors]
        if closing:
            self._ray.wait(closing, num_returns=len(closing), timeout=5)
        for actor in self._actors:
            self._ray.kill(actor)
        if self._ours:
            self._ray.shutdown()

    def _ask(self, slot: Any, job: Job, parcels: dict[str, Parcel], cancel: Cancel) -> Run | str | None:
        with self._lock:
            serial = self._serial = self._serial + 1
        pending = slot.run.remote(serial, job, parcels)
        with cancel.through(lambda: slot.cancel.remote(serial)):
            answer: Run | str | None = self._ray.get(pending)
        return answer

    def _take(self, gpu: bool, cancel: Cancel) -> Any:
        with self._lock:
            if gpu not in self._idle:
                shares = int(self._ray.cluster_resources().get("GPU", 0) / GPU_SHARE)
                if gpu and not shares:
                    raise ReducerError("The runs need a GPU, and no node of the Ray cluster has one.")
                self._idle[gpu] = queue.LifoQueue()
                for _ in range(min(self.width, shares) if gpu else self.width):
                    self._spawn(gpu)
        for _ in range(int(PLACEMENT_SECONDS * 10) if not self._closed else 0):
            cancel.check()
            try:
                return self._idle[gpu].get(timeout=0.1)
            except queue.Empty:
                if self._closed:
                    break
        if self._closed:
            raise Cancelled
        raise ReducerError("The Ray cluster has no free slot; check that each node has this release of reducer.")

    def _spawn(self, gpu: bool) -> None:
        """A slot is offered only once it is placed, so that no job waits on one that the cluster has no room for."""
        needs = {"num_cpus": 0, "num_gpus": GPU_SHARE} if gpu else {"num_cpus": 1}
        actor = (
            self._ray.remote(Slot)
            .options(max_concurrency=3, scheduling_strategy="SPREAD", **needs)
            .remote(self._limits)
        )
        self._actors.append(actor)
        placed = actor.ready.remote().future()
        placed.add_done_callback(lambda done: None if done.exception() else self._idle[gpu].put(actor))

    def _replace(self, slot: Any, gpu: bool) -> None:
        with self._lock:
            self._actors.remove(slot)
            if not self._closed:
                self._spawn(gpu)

    def _parcel(self, content: bytes | Path) -> Parcel:
        if isinstance(content, Path):
            identity = "file-" + hashlib.sha1(repr((content, content.stat().st_mtime_ns)).encode()).hexdigest()
        else:
            identity = hashlib.sha1(content).hexdigest()
        with self._lock:
            if identity not in self._store:
                if isinstance(content, Path):
                    with content.open("rb") as file:
                        self._store[identity] = [self._ray.put(piece) for piece in iter(lambda: file.read(PIECE), b"")]
                else:
                    self._store[identity] = [self._ray.put(content)]
            self._store.move_to_end(identity)
            while len(self._store) > REMEMBERED:
                self._store.popitem(last=False)
            return identity, self._store[identity]
