"""The one owner of verdicts: it runs a candidate, says what the run means, and remembers the answer."""

import hashlib
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from ..contracts import Case, DoesNotFail, Job, Oracle, Run
from ..contracts.jobs import POISONED_HEAP
from ..sandbox.executor import Cancel
from .calls import Calls
from .controls import Controls
from .criteria import Criterion
from .doubts import Doubts
from .flaky import still_fails, tries_to_see
from .store import VerdictStore
from .target import Outcome, Target

# A candidate is smaller than the best case, so one that takes far longer is not on its way to the same failure.
SLOWER, SLACK_SECONDS = 5, 2.0
# In the search for a hang, a candidate counts as hanging when it outlasts those that ended by this factor.
OUTLASTS, SHORTEST_HANG = 8, 0.5
# Steadiness is checked once a run is this cheap, or once the search has made so many calls that two more do not matter.
CHEAP_SECONDS, LONG_SEARCH = 0.15, 60
RATE_BATCH, MOST_SAMPLES, RATE_SECONDS = 30, 900, 30
RATE_SHARE = 0.3  # Sampling takes at most this share of what is left of the budget.
PATIENCE_AGAIN = 3  # A candidate that timed out gets this many times longer when it is asked again.
DEAR_SECONDS = 1.0  # A run that takes longer than this is dear.
PLACE_LOOKS, POISONED_TRIES, SMALLER_BITS = 2, 3, 2
OUTAGE_PAUSES = (0, 0.5, 1, 3)
RATE_HITS = 8  # From fewer hits the estimate is easily twice the truth, and good candidates are refused as too rare.


class Outage(DoesNotFail):
    def __init__(self) -> None:
        super().__init__(
            "A case that failed a moment ago no longer does, so the tool or its set-up has changed. The best result "
            "so far is kept; when the tool works again, go on with `reducer shrink BUNDLE`."
        )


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
        target: Target,
        way: Way,
        case: Case[Any],
        first: Run,
    ) -> None:
        self.oracle, self.criterion, self.calls = oracle, criterion, calls
        self.controls = Controls(oracle, criterion, calls, first.seconds)
        self._target, self._way, self._sampled = target, way, False
        self._store, self._toolchain = VerdictStore(), ""
        self._listener: Callable[[Case[Any], Outcome], None] = lambda case, outcome: None
        self._failing: deque[float] = deque(maxlen=4)
        self._ending: deque[float] = deque(maxlen=8)
        self._places: Counter[tuple[str, int]] = Counter()
        self._doubts, self._checking = Doubts(), threading.Lock()
        self._last_failing, self._voided, self._outage = case, False, False
        self._measuring: Future[None] | None = None
        self.unanswered: set[str] = set()  # The digests of candidates that got no real answer even when asked again.
        self.observe(first)

    @property
    def target(self) -> Target:
        return self._target

    @property
    def way(self) -> Way:
        return self._way

    @property
    def most_tries(self) -> int:
        """After this many runs that do not show the failure, a case does not have it."""
        return tries_to_see(self._target.rate) + 2 * self._target.signature.may_wander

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
        outcome = self._store.get((self._scope(), case.digest))
        if outcome and outcome.verdict == "other" and outcome.signature and self._target.matches(outcome.signature):
            return None  # The target has since been seen to fault there too.
        return Outcome("invalid") if outcome and outcome.interesting and self.controls.refuse(case) else outcome

    def verdict(self, run: Run) -> Outcome:
        """What one run says, before any control."""
        if run.accident and run.accident != self._target.signature.kind:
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
        job, key = self.job(case), (self._scope(), case.digest)
        again = self._doubts.was_asked_again(key)
        job = replace(job, timeout=job.timeout or self._timeout(patient, again))
        seen: list[tuple[Outcome, Run]] = []

        def shows() -> bool:
            run = self.calls.run(job, purpose, cancel)
            self._look_for_place(case, self.verdict(run))
            seen.append((self.observe(run), run))
            return seen[-1][0].interesting

        fails = still_fails(shows, self._target.rate)
        outcome, run = next(pair for pair in seen if pair[0].interesting == fails)
        if fails and not self._target.owns(outcome.signature) and not self._poison_moves(case, purpose, cancel):
            fails, outcome = False, Outcome("invalid")
        is_real = self._doubts.record(key, outcome, run, case.program.name)
        if fails:
            self._last_failing = min(self._last_failing, case, key=lambda each: each.program.stats.bytes)
            outcome = outcome if self.controls.admit(case, purpose, cancel) else Outcome("invalid")
        # A candidate that is far slower than the best case has had its answer. One that only met --timeout has not.
        is_slower = not run.timed_out or SLOWER * max(list(self._failing), default=0) <= self.calls.timeout
        if again and (run.accident == "lost worker" or not is_slower):
            self.unanswered.add(case.digest)
        self._store.put(key, outcome, is_real and not self.calls.out_of_time and not self._outage)
        self._listener(case, outcome)
        if self._doubts.suspect_an_outage:
            self._check_the_tool()
        return outcome

    def ask_again(self) -> bool:
        """Forget each verdict that was no real answer. Whether there was one, so that the search must look again."""
        if measuring := self._measuring:
            measuring.result()
            self._measuring, self._voided = None, self._voided or self._target.rate < 1
        keys, voided, self._voided = self._doubts.reopen(), self._voided, False
        for key in keys:
            self._store.forget(key)
        return voided or bool(keys)

    def _check_the_tool(self) -> None:
        """Run a case that is known to fail. If it does not, the refusals before it say nothing of their candidates."""
        with self._checking:
            if self._outage:
                raise Outage
            if not self._doubts.suspect_an_outage or self._target.signature.kind == "hang":
                return
            for pause in OUTAGE_PAUSES:
                time.sleep(max(0.0, min(pause, self.calls.deadline - time.monotonic())))
                works = self._fails_again(self.job(self._last_failing)) or self.calls.out_of_time
                for key in self._doubts.settle(works and not pause):
                    self._store.forget(key)
                    self._voided = True
                if works:
                    if pause:  # What looked like an outage may be a failure that comes only some of the time.
                        self._measure(self._last_failing)
                    return
            if not self._way.cold and self._fails_again(self.oracle.plain_job(self._last_failing)):
                return self.go_cold()
            self._outage = True
            raise Outage

    def _look_for_place(self, case: Case[Any], outcome: Outcome) -> None:
        """A bad pointer may fault in several places. A place is the target's if a known case faults there too."""
        found, target = outcome.signature, self._target.signature
        if not found or outcome.interesting or not (found.may_wander and target.may_wander):
            return
        # A much smaller case has another heap, so it is looked at anew.
        key = found.id, self._last_failing.program.stats.bytes.bit_length() // SMALLER_BITS
        self._places[key] += 1
        # A dear run is spent only on a place that recurs. A stack that has varied once is looked at for longer.
        sightings = self._places[key] - (max(list(self._failing), default=0) > DEAR_SECONDS)
        if 0 < sightings <= PLACE_LOOKS * min(len(self._target.signatures), 2):
            self._sample(self._last_failing, 2, shuffled=True)
            # Poison is a huge number, which can make any program run out of memory, so only a signal counts.
            if target.kind == "signal" and not self._target.matches(found) and self._poison_moves(case, "sampling"):
                self._target = replace(self._target, borrowed=(*self._target.borrowed, found))

    def _poison_moves(self, case: Case[Any], purpose: str, cancel: Cancel | None = None) -> bool:
        """Whether the case faults at a place of the target's own once freed memory is poisoned.

        Where a stray read faults depends on what lies in the heap, and so on the rest of the program. Poison takes that
        away, so such a case has the target's bug, wherever it faults otherwise.
        """
        job = self.job(case)
        job = replace(job, env={**job.env, **POISONED_HEAP}, timeout=job.timeout or self._timeout(False, False))
        tries = range(min(len(self._target.signatures), POISONED_TRIES))
        return any(self._target.owns(self.criterion.read(self.calls.run(job, purpose, cancel))) for _ in tries)

    def _fails_again(self, job: Job) -> bool:
        return any(self.observe(self.calls.run(job, "sampling")).interesting for _ in range(self.most_tries))

    def check_steadiness(self, case: Case[Any], run: Run, aside: ThreadPoolExecutor | None = None) -> None:
        """Run an interesting case twice more, once in a search, and measure its rate if either run misses.

        With `aside` the search goes on meanwhile, and `ask_again` waits for the answer.
        """
        due = run.seconds < CHEAP_SECONDS or self.calls.total > LONG_SEARCH
        if due and not self._sampled and not run.timed_out:
            self._sampled = True
            if aside:
                self._measuring = aside.submit(self._measure, case)
            else:
                self._measure(case)

    def _measure(self, case: Case[Any]) -> None:
        self._sampled = True
        if self._sample(case, 2) < 2 and not self.calls.out_of_time and (rate := self.rate_of(case)):
            self.adopt_rate(rate)

    def adopt_rate(self, rate: float) -> None:
        self._sampled, self._target = True, replace(self._target, rate=rate or 1 / MOST_SAMPLES)

    def rate_of(self, case: Case[Any]) -> float:
        """The share of runs that fail alike. A rare failure is sampled for longer, while time allows."""
        hits, runs, now = 0, 0, time.monotonic()
        until = now + min(RATE_SECONDS, RATE_SHARE * (self.calls.deadline - now))
        while not runs or (
            time.monotonic() < until and (runs < RATE_BATCH or (hits < RATE_HITS and runs < MOST_SAMPLES))
        ):
            count = max(2, self.calls.executor.width)
            hits, runs = hits + self._sample(case, count), runs + count
        return hits / runs

    def _sample(self, case: Case[Any], count: int, shuffled: bool = False) -> int:
        """How many of these runs fail alike. `shuffled` runs get random addresses, as in the user's own shell."""
        job = replace(self.job(case), fixed_addresses=False) if shuffled else self.job(case)
        with ThreadPoolExecutor(count) as threads:
            runs = list(threads.map(lambda _: self.calls.run(job, "sampling"), range(count)))
        for run in runs:
            self._target = self._target.widened(self.verdict(run).signature)
        return sum(self.verdict(run).interesting for run in runs)

    def _scope(self) -> str:
        """One run is not enough to refuse a candidate of a flaky failure, so repeating is another way of running."""
        facts = self._toolchain, self._way, self._target.rate < 1, self._target.signature.cause
        return hashlib.sha1(repr(facts).encode()).hexdigest()[:8]

    def _timeout(self, patient: bool, again: bool) -> float:
        limit = self.calls.timeout
        if self._target.signature.kind == "hang":
            ended = list(self._ending)
            return limit if self._way.cold or not ended else min(limit, max(SHORTEST_HANG, OUTLASTS * max(ended)))
        usual = SLOWER * max(list(self._failing), default=limit) + SLACK_SECONDS
        return limit if patient else min(limit, usual * (PATIENCE_AGAIN if again else 1))
