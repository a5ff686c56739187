"""Lets one thread wait for many runs at once.

One thread owns the target, the verdicts and the history of a shrink. Whatever needs several runs in a row, such as
judging a flaky candidate, is a coroutine of that thread, so it reads as plain code and needs no lock. Other threads
only run jobs. asyncio cannot do this, since passes are plain functions and a notebook has a loop running already.
"""

import time
import types
from collections.abc import Collection, Coroutine, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

T = TypeVar("T")
Work = Coroutine[Future[Any], None, T]


@types.coroutine
def result_of(future: Future[T]) -> Generator[Future[T], None, T]:
    """Await a run in another thread, or another task."""
    while not future.done():
        yield future
    return future.result()


class Tasks:
    def __init__(self) -> None:
        self._waiting: dict[Future[Any], tuple[Work[Any], Future[Any]]] = {}  # Each task's work, and what it awaits.

    def start(self, work: Work[T]) -> Future[T]:
        """The work goes as far as its first run now, and further whenever the owner waits for any task."""
        task: Future[T] = Future()
        self._step(task, work)
        return task

    def result(self, task: Future[T]) -> T:
        self.wait([task])
        return task.result()

    def complete(self, work: Work[T]) -> T:
        return self.result(self.start(work))

    def wait(self, tasks: Collection[Future[Any]], timeout: float | None = None) -> list[Future[Any]]:
        """Those of the tasks that are done, as soon as one is or the time is up."""
        until = None if timeout is None else time.monotonic() + timeout
        while not (done := [task for task in tasks if task.done()]):
            left = None if until is None else max(until - time.monotonic(), 0)
            ready = wait({awaited for _, awaited in self._waiting.values()}, left, FIRST_COMPLETED).done
            if not ready:
                break
            for task in [task for task, (_, awaited) in self._waiting.items() if awaited in ready]:
                if task in self._waiting:  # An earlier step may have cancelled it.
                    self._step(task, self._waiting.pop(task)[0])
        return done

    def cancel(self, task: Future[Any]) -> None:
        """End the task, and with it the runs that it awaits."""
        if task in self._waiting:
            self._waiting.pop(task)[0].close()

    def close(self) -> None:
        for task in list(self._waiting):
            self.cancel(task)

    def _step(self, task: Future[T], work: Work[T]) -> None:
        try:
            self._waiting[task] = work, work.send(None)
        except StopIteration as end:
            task.set_result(end.value)
        except Exception as error:
            task.set_exception(error)
