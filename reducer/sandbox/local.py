"""Runs jobs on this machine, on a pool of workers that start as they are needed."""

import threading
from collections import Counter
from collections.abc import Iterable

from ..contracts import Job, Run
from .executor import Cancel, Cancelled, Limits
from .worker import Worker, server_key

IDLE_PER_SLOT = 3  # A slot may keep servers for the toolchain, for a second one, and for plain commands.
SHARE_SECONDS = 0.3  # Our own tools end sooner than a second server for them would start.


def _serving(key: object, workers: Iterable[Worker]) -> list[Worker]:
    return [worker for worker in workers if worker.key == key]


class LocalExecutor:
    def __init__(self, width: int, limits: Limits) -> None:
        self.width, self._limits = width, limits
        self._slots = threading.Semaphore(width)
        self._lock = threading.Condition()
        self._starting: set[Worker] = set()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._waiting: Counter[object] = Counter()  # This counts the jobs that wait for each kind of server.
        self._closed = False

    def run(self, job: Job, cancel: Cancel) -> Run:
        with self._slots:
            with cancel.through(self._wake):
                worker = self._take(job, cancel)
            try:
                run = worker.run(job, cancel)
            finally:
                self._give_back(worker)
        if self._closed:
            raise Cancelled
        return run

    def prepare(self, job: Job, count: int | None = None) -> None:
        with self._lock:
            present = len(_serving(server_key(job), (*self._starting, *self._idle, *self._busy)))
            for _ in range(0 if self._closed else min(count or self.width, self.width) - present):
                self._start(job)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, held, self._idle = self._idle, [*self._starting, *self._busy], []
            self._lock.notify_all()
        for worker in (*idle, *held):
            worker.interrupt()
        for worker in idle:
            worker.close()
        for worker in held:  # The thread that holds it closes it.
            worker.process.wait()

    def _take(self, job: Job, cancel: Cancel) -> Worker:
        """The first server that is free. A toolchain can take many runs to load, so no job waits for a certain one."""
        key = server_key(job)
        with self._lock:
            if job.warm and not job.counted:
                self._lock.wait_for(lambda: _serving(key, self._idle) or not _serving(key, self._busy), SHARE_SECONDS)
            self._waiting[key] += 1
            try:
                while not (self._closed or cancel.requested):
                    if free := [worker for worker in _serving(key, self._idle) if not worker.has_died]:
                        self._idle.remove(free[-1])
                        self._busy.add(free[-1])
                        return free[-1]
                    if len(_serving(key, self._starting)) < self._waiting[key]:
                        self._start(job)
                    self._lock.wait()
            finally:
                self._waiting[key] -= 1
        raise Cancelled

    def _wake(self) -> None:
        with self._lock:
            self._lock.notify_all()

    def _start(self, job: Job) -> None:
        def await_start() -> None:
            worker.await_start()
            self._give_back(worker)

        self._starting.add(worker := Worker(job, self._limits))
        threading.Thread(target=await_start, daemon=True).start()

    def _give_back(self, worker: Worker) -> None:
        with self._lock:
            self._starting.discard(worker)
            self._busy.discard(worker)
            self._lock.notify_all()
            if self._closed or worker.has_died:
                spare = worker
            else:
                self._idle.append(worker)
                if len(self._idle) <= IDLE_PER_SLOT * self.width:
                    return
                spare = self._idle.pop(0)
        spare.close()
