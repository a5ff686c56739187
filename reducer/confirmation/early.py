"""Starts the confirmation early, on a guess of what the result will be.

A cold run imports the whole toolchain, so it takes as long as many candidates. With workers to spare, each gain is
taken for the last. The true last one then has its confirmation under way while the search shows that no edit is left.
"""

from concurrent.futures import Future
from typing import Any

from .. import thresholds
from ..contracts import Case, Run
from ..search.session import ShrinkSession
from ..search.variables import without_variables
from .confirm import confirming_job


class EarlyConfirmation:
    def __init__(self, session: ShrinkSession) -> None:
        self._session, self._calls = session, session.judge.calls
        self._started: dict[str, Future[Run]] = {}  # It holds at most one run, by its case's digest.
        last_job = session.judge.job(without_variables(session.best, session))  # It needs a server of its own.
        self._is_warm = bool(last_job.warm)
        if session.has_spare_workers and self._is_warm:
            self._calls.prepare(last_job, 1)

    def on_gain(self) -> None:
        if self._session.has_spare_workers:
            self.start(thresholds.GAIN_BURST_SECONDS)

    def start(self, delay: float = 0) -> None:
        """Most results need none of their variables, so that is the guess while it can still come true."""
        session = self._session
        guess = without_variables(session.best, session)
        known = session.judge.known(guess)
        if not (known.interesting if known else session.seconds_left() > 0):
            guess = session.best
        if guess.digest in self._started:
            return
        self._cancel()
        if (self._is_warm or session.run.seconds > thresholds.SLOW_RUN_SECONDS) and self._calls.workers > 1:
            self._started[guess.digest] = self._calls.tasks.start(self._run(guess, delay))

    def take(self) -> Run | None:
        """The best case's cold run, if the guess was right."""
        started = self._started.get(self._session.best.digest)
        run = self._calls.tasks.result(started) if started else None
        self._cancel()
        return run

    async def _run(self, case: Case[Any], delay: float) -> Run:
        if delay:
            await self._calls.pause(delay)
        return await self._calls.one(confirming_job(case, self._session.judge), "confirmation")

    def _cancel(self) -> None:
        while self._started:
            self._calls.tasks.cancel(self._started.popitem()[1])
