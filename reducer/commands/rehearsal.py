"""Starts the confirmation early, on a guess of what the result will be.

A cold run imports the whole toolchain, so it takes as long as many candidates. With workers to spare, each gain is
taken for the last. The true last one then has its confirmation under way while the search shows that no edit is left.
"""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from ..contracts import Case, Run
from ..sandbox.executor import Cancel
from ..search.session import ShrinkSession
from ..search.variables import without_variables
from ..verdicts.judge import DEAR_SECONDS
from .confirm import confirming_job

PAUSE_SECONDS = 0.05  # Gains come in bursts, and only the last of a burst is worth a run.


class Started(NamedTuple):
    digest: str
    cancel: Cancel
    run: Future[Run]


class Rehearsal:
    def __init__(self, session: ShrinkSession, threads: ThreadPoolExecutor) -> None:
        self._session, self._threads = session, threads
        self._started: Started | None = None
        last_job = session.judge.job(without_variables(session.best, session))  # It needs a server of its own.
        self._is_warm = bool(last_job.warm)
        if session.has_spare_workers and self._is_warm:
            session.judge.calls.prepare(last_job, 1)

    def on_gain(self) -> None:
        if self._session.has_spare_workers:
            self.start()

    def start(self) -> None:
        """Most results need none of their variables, so that is the guess while it can still come true."""
        session, judge = self._session, self._session.judge
        guess = without_variables(session.best, session)
        known = judge.known(guess)
        if not (known.interesting if known else session.seconds_left() > 0):
            guess = session.best
        if self._run_for(guess):
            return
        self._cancel()
        is_dear = self._is_warm or session.run.seconds > DEAR_SECONDS
        # A GPU that limits the workers has no room for one more run.
        if is_dear and 1 < session.workers == judge.calls.executor.width:
            job, cancel = confirming_job(guess, judge), Cancel()

            def run() -> Run:
                time.sleep(PAUSE_SECONDS)
                return judge.calls.run(job, "confirmation", cancel)

            self._started = Started(guess.digest, cancel, self._threads.submit(run))

    def take(self) -> Run | None:
        """The best case's cold run, if the guess was right."""
        started = self._run_for(self._session.best)
        run = started.result() if started else None
        self._cancel()
        return run

    def _run_for(self, case: Case[Any]) -> Future[Run] | None:
        return self._started.run if self._started and self._started.digest == case.digest else None

    def _cancel(self) -> None:
        if self._started:
            self._started.cancel.request()
        self._started = None
