"""The one owner of verdicts: it runs a candidate, says what the run means, and remembers the answer."""

import hashlib
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from ..contracts import Case, Job, Oracle, Run
from ..sandbox.executor import Cancel
from .calls import Calls
from .controls import Controls
from .criteria import Criterion
from .flaky import still_fails
from .store import VerdictStore
from .target import Outcome, Target

# A candidate is smaller than the best case, so one that takes far longer is not on its way to the same failure.
SLOWER, SLACK_SECONDS = 5, 2.0
# In the search for a hang, a candidate counts as hanging when it outlasts those that ended by this factor.
OUTLASTS, SHORTEST_HANG = 8, 0.5
# Steadiness is checked once a run is this cheap, or once the search has made so many calls that two more do not matter.
CHEAP_SECONDS, LONG_SEARCH = 0.15, 60
RATE_BATCH, MOST_SAMPLES, RATE_SECONDS = 30, 900, 30
RATE_HITS = 8  # From fewer hits the estimate is easily twice the truth, and good candidates are refused as too rare.


@dataclass(frozen=True)
class Way:
    """How candidates are run. A cold run takes no shortcut: it does what `run.sh` does, with the full time-out."""

    cold: bool = False

    def job(self, oracle: Oracle, case: Case[Any], python: str | None = None) -> Job:
        if self.cold or case.command.wrapper:
            return oracle.plain_job(case, python)
        # A bad pointer faults at one place more often when the heap is laid out alike.
        return replace(oracle.job(case, python), fixed_addresses=True)


class Judge:
    def __init__(
        self,
        oracle: Oracle,
        criterion: Criterion,
        calls: Calls,
        threads: ThreadPoolExecutor,
        target: Target,
        way: Way,
        first: Run,
    ) -> None:
        self.oracle, self.criterion, self.calls, self._threads = oracle, criterion, calls, threads
        self.controls = Controls(oracle, criterion, calls, first.seconds)
        self._target, self._way, self._sampled = target, way, False
        self._store, self._toolchain = VerdictStore(), ""
        self._listener: Callable[[Case[Any], Outcome], None] = lambda case, outcome: None
        self._failing: deque[float] = deque(maxlen=4)
        self._ending: deque[float] = deque(maxlen=8)
        self.observe(first)

    @property
    def target(self) -> Target:
        return self._target

    @property
    def way(self) -> Way:
        return self._way

    def keep_verdicts(
        self, store: VerdictStore, toolchain: str, listener: Callable[[Case[Any], Outcome], None]
    ) -> None:
        """Use a bundle's store. `toolchain` is a fingerprint of all that could change a verdict between sessions."""
        self._store, self._toolchain, self._listener = store, toolchain, listener

    def go_cold(self) -> None:
        self._way = replace(self._way, cold=True)

    def job(self, case: Case[Any]) -> Job:
        return self._way.job(self.oracle, case)

    def known(self, case: Case[Any]) -> Outcome | None:
        outcome = self._store.get(self._scope(), case.digest)
        return Outcome("invalid") if outcome and outcome.interesting and self.controls.refuse(case) else outcome

    def verdict(self, run: Run) -> Outcome:
        """What one run says, before any control."""
        if run.accident:
            return Outcome("invalid")
        signature = self.criterion.read(run)
        if signature is None:
            return Outcome("timeout" if run.timed_out else "passes")
        if self._target.matches(signature):
            return Outcome("same", signature, run)
        if run.timed_out:
            return Outcome("timeout")
        return Outcome("other" if self.oracle.is_crash(signature) else "invalid", signature)

    def observe(self, run: Run) -> Outcome:
        """The run's verdict. Its time sets the time-out of later runs."""
        outcome = self.verdict(run)
        if not run.timed_out:
            (self._failing if outcome.interesting else self._ending).append(run.seconds)
        return outcome

    def judge(self, case: Case[Any], purpose: str, cancel: Cancel, patient: bool = False) -> Outcome:
        """Run a candidate, as often as the failure's rate demands. A `patient` run gets the full time-out."""
        job, scope = self.job(case), self._scope()
        job = replace(job, timeout=job.timeout or self._timeout(patient))
        seen: list[Outcome] = []

        def shows() -> bool:
            seen.append(self.observe(self.calls.run(job, purpose, cancel)))
            return seen[-1].interesting

        fails = still_fails(shows, self._target.rate)
        outcome = next(outcome for outcome in seen if outcome.interesting == fails)
        if fails and not self.controls.admit(case, purpose, cancel):
            outcome = Outcome("invalid")
        self._store.put(scope, case.digest, outcome)
        self._listener(case, outcome)
        return outcome

    def check_steadiness(self, case: Case[Any], run: Run) -> None:
        """Run an interesting case twice more, once in a search, and measure its rate if either run misses."""
        due = run.seconds < CHEAP_SECONDS or self.calls.total > LONG_SEARCH
        if due and not self._sampled and not run.timed_out:
            self._sampled = True
            if self._sample(case, 2) < 2:
                self.adopt_rate(self.rate_of(case))

    def adopt_rate(self, rate: float) -> None:
        self._sampled, self._target = True, replace(self._target, rate=rate or 1 / MOST_SAMPLES)

    def rate_of(self, case: Case[Any]) -> float:
        """The share of runs that fail alike. A rare failure is sampled for longer, while time allows."""
        hits, runs, started = 0, 0, time.monotonic()
        while hits < RATE_HITS and runs < MOST_SAMPLES and time.monotonic() - started < RATE_SECONDS:
            hits, runs = hits + self._sample(case, RATE_BATCH), runs + RATE_BATCH
        return hits / runs

    def _sample(self, case: Case[Any], count: int) -> int:
        job = self.job(case)
        runs = list(self._threads.map(lambda _: self.calls.run(job, "sampling"), range(count)))
        for run in runs:
            self._target = self._target.widened(self.verdict(run).signature)
        return sum(self.verdict(run).interesting for run in runs)

    def _scope(self) -> str:
        """One run is not enough to refuse a candidate of a flaky failure, so repeating is another way of running."""
        facts = self._toolchain, self._way, self._target.rate < 1, self._target.signature.cause
        return hashlib.sha1(repr(facts).encode()).hexdigest()[:8]

    def _timeout(self, patient: bool) -> float:
        limit = self.calls.timeout
        if self._target.signature.kind == "hang":
            ended = list(self._ending)
            return limit if self._way.cold or not ended else min(limit, max(SHORTEST_HANG, OUTLASTS * max(ended)))
        return limit if patient else min(limit, SLOWER * max(list(self._failing), default=limit) + SLACK_SECONDS)
