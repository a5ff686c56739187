"""Runs jobs on this machine, on a pool of workers that start as they are needed."""

import threading
from collections.abc import Iterable

from ..contracts import Job, Run
from .executor import Cancel, Cancelled, Limits
from .worker import Worker, server_key

IDLE_PER_SLOT = 3  # A slot may keep servers for the toolchain, for a second one, and for plain commands.
SHARE_SECONDS = 0.3  # Our own tools end sooner than a second server for them would start.


def _serves(key: object, workers: Iterable[Worker]) -> bool:
    return any(worker.key == key for worker in workers)


class LocalExecutor:
    def __init__(self, width: int, limits: Limits) -> None:
        self.width, self._limits = width, limits
        self._slots = threading.Semaphore(width)
        self._lock = threading.Condition()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._closed = False

    def run(self, job: Job, cancel: Cancel) -> Run:
        with self._slots:
            cancel.check()
            worker = self._take(job)
            try:
                run = worker.run(job, cancel)
            finally:
                self._give_back(worker)
        if self._closed:
            raise Cancelled
        return run

    def prepare(self, job: Job) -> None:
        with self._lock:
            key = server_key(job)
            missing = self.width - sum(worker.key == key for worker in (*self._idle, *self._busy))
            self._idle[:0] = [Worker(job, self._limits) for _ in range(missing if not self._closed else 0)]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, busy, self._idle = self._idle, list(self._busy), []
        for worker in (*idle, *busy):
            worker.interrupt()
        for worker in idle:
            worker.close()
        for worker in busy:  # The thread that uses it closes it.
            worker.process.wait()

    def _take(self, job: Job) -> Worker:
        with self._lock:
            key = server_key(job)
            if job.warm and not job.counted:
                self._lock.wait_for(lambda: _serves(key, self._idle) or not _serves(key, self._busy), SHARE_SECONDS)
            if self._closed:
                raise Cancelled
            worker = next((w for w in reversed(self._idle) if w.key == key and w.alive), None)
            if worker:
                self._idle.remove(worker)
            worker = worker or Worker(job, self._limits)
            self._busy.add(worker)
            return worker

    def _give_back(self, worker: Worker) -> None:
        with self._lock:
            self._busy.discard(worker)
            self._lock.notify_all()
            if self._closed or not worker.alive:
                spare = worker
            else:
                self._idle.append(worker)
                if len(self._idle) <= IDLE_PER_SLOT * self.width:
                    return
                spare = self._idle.pop(0)
        spare.close()
