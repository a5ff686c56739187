"""The one way to the executor: it counts every call, and stops the search when the toolchain has gone."""

import shutil
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ..contracts import Job, ReducerError, Run
from ..sandbox.executor import Cancel, Executor


class Calls:
    def __init__(self, executor: Executor, timeout: float, path: str | None = None) -> None:
        self.executor, self.timeout, self._path = executor, timeout, path
        self.by_pass: Counter[str] = Counter()
        self.accidents: Counter[str] = Counter()
        self.purpose = "start"  # what the oracle's own questions are booked under
        self.backtraces = False  # Sanitizers refuse to be watched, so runs are watched only for a silent signal.
        self._hidden: dict[str, None] = {}
        self._lock = threading.Lock()

    @property
    def total(self) -> int:
        with self._lock:
            return self.by_pass.total()

    def hide(self, variables: Iterable[str]) -> None:
        """From now on these reach a run only through its command, so that dropping one there really drops it."""
        self._hidden = dict.fromkeys(variables)

    def prepare(self, job: Job) -> None:
        self.executor.prepare(replace(job, env={**self._hidden, **job.env}))

    def run(self, job: Job, purpose: str | None = None, cancel: Cancel | None = None) -> Run:
        cancel = cancel or Cancel()
        job = replace(job, env={**self._hidden, **job.env}, timeout=job.timeout or self.timeout)
        job = replace(job, backtrace=job.backtrace or self.backtraces)
        run = self._once(job, purpose or self.purpose, cancel)
        if run.accident == "lost worker":  # the candidate may be innocent
            run = self._once(job, purpose or self.purpose, cancel)
        tool = job.argv[0]
        suspect = (run.status == 127 or run.accident) and tool.removeprefix("./") not in job.files
        if suspect and not shutil.which(tool, path=job.env.get("PATH") or self._path):
            raise ReducerError(
                f"{tool} cannot be found any more; put it back, then go on with `reducer shrink BUNDLE`."
            )
        return run

    def _once(self, job: Job, purpose: str, cancel: Cancel) -> Run:
        cancel.check()
        with self._lock:
            self.by_pass[purpose] += job.counted
        run = self.executor.run(job, cancel)
        if run.accident:
            with self._lock:
                self.accidents[run.accident] += 1
        return run
