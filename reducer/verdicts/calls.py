"""The one way to the executor: it counts every call, keeps the budget, and notices when the toolchain has gone."""

import math
import threading
import time
from collections import Counter
from dataclasses import replace

from ..contracts import Job, ReducerError, Run
from ..sandbox.executor import Cancel, Cancelled, Executor


class Calls:
    def __init__(self, executor: Executor, timeout: float) -> None:
        self.executor, self.timeout = executor, timeout
        self.deadline = math.inf  # At this time every run is ended, except one that confirms the result.
        self.by_pass: Counter[str] = Counter()
        self.accidents: Counter[str] = Counter()
        self._at_work: dict[Cancel, tuple[str, float]] = {}  # The purpose and the start of each run under way.
        self.purpose = "start"  # The oracle's own questions are booked under this.
        self.backtraces = False  # Sanitizers refuse to be watched, so runs are watched only where a stack is missing.
        # Every job gets these unless it sets them itself. A variable of the command is unset here, so that dropping it
        # from the command really drops it.
        self.variables: dict[str, str | None] = {}
        self.ended = Cancel()  # It cancels the runs under way and refuses new ones. The executor may go on for others.
        self._lock = threading.Lock()

    @property
    def total(self) -> int:
        with self._lock:
            return self.by_pass.total()

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def activity(self) -> list[tuple[str, float]]:
        """The purpose of each run under way, and its seconds so far."""
        with self._lock:
            return [(purpose, time.monotonic() - started) for purpose, started in self._at_work.values()]

    def prepare(self, job: Job, count: int | None = None) -> None:
        if not self.ended.requested:
            self.executor.prepare(replace(job, env={**self.variables, **job.env}), count)

    def run(self, job: Job, purpose: str | None = None, cancel: Cancel | None = None) -> Run:
        cancel, env = cancel or Cancel(), {**self.variables, **job.env}
        job = replace(job, env=env, timeout=job.timeout or self.timeout, backtrace=job.backtrace or self.backtraces)
        run = self._once(job, purpose or self.purpose, cancel)
        if run.accident == "lost worker":  # The candidate may be innocent.
            run = self._once(job, purpose or self.purpose, cancel)
        if (run.status == 127 or run.accident) and job.lacks_its_tool:
            raise ReducerError(
                f"{job.argv[0]} cannot be found any more; put it back, then go on with `reducer shrink BUNDLE`."
            )
        return run

    def _once(self, job: Job, purpose: str, cancel: Cancel) -> Run:
        cancel.check()
        self.ended.check()
        started = time.monotonic()
        left = math.inf if job.last else self.deadline - started
        if left <= 0:
            return Run(137, "", 0, accident="budget")
        own = Cancel()
        alarm = threading.Timer(left, own.request) if left < math.inf else None
        with self._lock:
            self.by_pass[purpose] += job.counted
            self._at_work[own] = purpose, started
        try:
            if alarm:
                alarm.daemon = True
                alarm.start()
            with cancel.through(own.request), self.ended.through(own.request):
                run = self.executor.run(job, own)
        except Cancelled:
            if cancel.requested or self.ended.requested or not own.requested:
                raise
            return Run(137, "", time.monotonic() - started, accident="budget")
        finally:
            if alarm:
                alarm.cancel()
            with self._lock:
                del self._at_work[own]
        if run.accident:
            with self._lock:
                self.accidents[run.accident] += 1
        return run
