"""The one owner of verdicts: it runs a candidate, says what the run means, and remembers the answer.

Only the thread that made it may call it. Its coroutines are tasks of that thread, so none of its state needs a lock.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from .. import thresholds
from ..contracts import Case, DoesNotFail, Job, Plan, Run
from ..contracts.case import digest
from ..contracts.jobs import POISONED_HEAP
from ..contracts.matching import without_varying_words
from .calls import Calls
from .controls import Controls
from .criteria import Criterion
from .refusals import Refusals
from .repeats import Answer, at_rate, enough_for_a_rate, reproduces, seen_within, tries_to_see
from .store import Key, VerdictStore
from .target import Outcome, Target
from .tasks import result_of


class Outage(DoesNotFail):
    def __init__(self) -> None:
        super().__init__(
            "A case that failed a moment ago no longer does, so the tool or its set-up has changed. The best result "
            "so far is kept; when the tool works again, go on with `reducer shrink BUNDLE`."
        )


class Judge:
    def __init__(self, plan: Plan[Any], criterion: Criterion, calls: Calls, cold: bool) -> None:
        self.oracle, self.criterion, self.calls, self.cold = criterion.oracle, criterion, calls, cold
        self.controls, self.plan = Controls(calls, plan.first.run.seconds), replace(plan, alternatives=())
        self._runs: WeakKeyDictionary[Case[Any], str] = WeakKeyDictionary()  # A digest of each case's job.
        self.replan(plan)
        self.target = Target((self.criterion.read(plan.first.run) or plan.target,))
        self.unanswered: set[str] = set()  # The digests of candidates that got no real answer even when asked again.
        self.has_passed = False  # Some program has passed under this command.
        self._store, self._toolchain = VerdictStore(), ""
        self._listener: Callable[[Case[Any], Outcome], None] = lambda case, outcome: None
        self._failing: deque[float] = deque(maxlen=thresholds.RECENT_FAILING)  # These are seconds.
        self._ending: deque[float] = deque(maxlen=thresholds.RECENT_ENDING)  # These runs did not show the failure.
        self._places: Counter[tuple[str, int]] = Counter()
        self._refusals, self._last_failing = Refusals(), plan.first.case
        self._checking: Future[None] | None = None  # This task asks whether the tool still works.
        self._measuring: Future[None] | None = None  # This one asks whether the failure is steady.
        self._rerun: Future[Run] | None = None  # This one asks whether its message is.
        self._is_measured = self._has_voided = False
        self.observe(plan.first.run)

    def replan(self, plan: Plan[Any]) -> None:
        """The target stays. Verdicts under the earlier plan hold only where both plans make the same run."""
        names = {each.name for each in plan.alternatives}
        self.controls.withdraw(each for each in self.plan.alternatives if each.name not in names)
        self.controls.offer(plan.alternatives, plan.first.case)
        self.plan, self.criterion = plan, replace(self.criterion, sharpen=plan.read)
        # Runs that share a GPU would disturb each other's times.
        most = 1 if plan.target.kind == "slow" and self.oracle.plain_job(plan.first.case).gpu else plan.workers
        self.calls.workers = min(self.calls.executor.width, most or self.calls.executor.width)
        self._runs.clear()

    def go_cold(self) -> None:
        self.cold = True
        self._runs.clear()

    def keep_verdicts(
        self, store: VerdictStore, toolchain: str, listener: Callable[[Case[Any], Outcome], None]
    ) -> None:
        """Use a bundle's store. `toolchain` is a fingerprint of all that could change a verdict between sessions."""
        self._store, self._toolchain, self._listener = store, toolchain, listener

    def job(self, case: Case[Any]) -> Job:
        return self.criterion.job(case, self.cold, self.plan.job)

    def known(self, case: Case[Any]) -> Outcome | None:
        outcome = self._store.get(self._key(case))
        self.has_passed |= bool(outcome and outcome.verdict == "passes")
        if outcome and outcome.verdict == "other" and self.target.includes(outcome.signature):
            return None  # The target has since been seen to fault there too.
        if outcome and outcome.interesting and not self.calls.tasks.complete(self.controls.admit(case, "controls")):
            return Outcome("invalid")  # It was admitted before that control had to be passed by every gain.
        return outcome

    def verdict(self, run: Run) -> Outcome:
        """What one run says, before any control."""
        return self.criterion.verdict(run, self.target.includes)

    def observe(self, run: Run) -> Outcome:
        """The run's verdict. Its time sets the time-out of later runs."""
        outcome = self.verdict(run)
        self.has_passed |= outcome.verdict == "passes"
        if not run.timed_out:
            (self._failing if outcome.interesting else self._ending).append(run.seconds)
        return outcome

    async def shows(self, job: Job, purpose: str) -> Answer:
        """Whether the job shows the failure at all."""
        return await reproduces(self.calls, job, self.verdict, seen_within(tries_to_see(self.target)), purpose)

    async def judge(self, case: Case[Any], purpose: str, patient: bool = False) -> Outcome:
        """Run a candidate, as often as the failure's rate demands. A `patient` run gets the full time-out."""
        key = self._key(case)
        again = self._refusals.was_asked_again(key)
        job = self._timed(case, patient, again)
        answer = await reproduces(self.calls, job, self.observe, at_rate(self.target.rate), purpose)
        outcome, run = answer.outcome, answer.outcome.run
        assert run
        if answer.reproduces is None:
            outcome = Outcome("invalid")
        elif not answer.reproduces and (
            await self._is_reworded(outcome) or await self._is_another_place(case, outcome)
        ):
            outcome = self.observe(run) if self.target.rate == 1 else await self.judge(case, purpose, patient)
        is_borrowed = outcome.interesting and not self.target.without_borrowed().includes(outcome.signature)
        if is_borrowed and not await self._faults_when_poisoned(case, purpose):
            outcome = Outcome("invalid")
        is_real = self._refusals.record(key, outcome, run, case.program.name)
        if outcome.interesting:
            self._last_failing = min(self._last_failing, case, key=lambda each: each.program.stats.bytes)
            outcome = outcome if await self.controls.admit(case, purpose) else Outcome("invalid")
        # A candidate that is far slower than the best case has had its answer. One that only met --timeout has not.
        is_slower = not run.timed_out or thresholds.SLOWER * max(self._failing, default=0) <= self.calls.timeout
        if again and (run.accident == "lost worker" or not is_slower):
            self.unanswered.add(case.digest)
        self._store.put(key, outcome, is_real and not self.calls.out_of_time and not self._checking)
        self._listener(case, outcome)
        if self._refusals.suggest_an_outage and self.target.signature.kind != "hang":
            self._checking = self._checking or self.calls.tasks.start(self._check_the_tool())
        if self._checking:
            await result_of(self._checking)
            self._checking = None
        return outcome

    def ask_again(self) -> bool:
        """Forget each verdict that was no real answer. Whether there was one, so that the search must look again."""
        if self._measuring:
            self.calls.tasks.result(self._measuring)
            self._measuring, self._has_voided = None, self._has_voided or self.target.rate < 1
        keys, voided, self._has_voided = self._refusals.reopen(), self._has_voided, False
        for key in keys:
            self._store.forget(key)
        return voided or bool(keys)

    def check_steadiness(self, case: Case[Any], run: Run, aside: bool = False, is_last: bool = False) -> None:
        """Run an interesting case twice more, once in a search, and measure the rate if either run misses.

        With `aside` the search goes on meanwhile, and `ask_again` waits for the answer.
        """
        is_due = run.seconds < thresholds.CHEAP_RUN_SECONDS or self.calls.total > thresholds.LONG_SEARCH_CALLS
        if (is_due or is_last) and not self._is_measured and not run.timed_out:
            task = self.calls.tasks.start(self._measure(case))
            self._measuring = task if aside else self.calls.tasks.result(task)

    def adopt_rate(self, rate: float) -> None:
        self._is_measured, self.target = True, replace(self.target, rate=rate)

    async def rate_of(self, case: Case[Any]) -> float:
        """The share of runs that fail alike. A rare failure is sampled for longer, while time allows."""
        seconds = min(thresholds.RATE_SECONDS, thresholds.RATE_BUDGET_SHARE * (self.calls.deadline - time.monotonic()))
        at_once = max(2, self.calls.workers)
        answer = await reproduces(
            self.calls, self._timed(case), self._widen, enough_for_a_rate, "sampling", seconds, at_once
        )
        return answer.hits / len(answer.outcomes)

    async def measure_rate(self, case: Case[Any]) -> None:
        """Adopt the input's rate, as a case that one run let in may have a rarer failure.

        The case stands in for an input that is steady, or too slow to be sampled.
        """
        first = self.plan.first
        is_quick = first.run.seconds < thresholds.SLOW_RUN_SECONDS and first.case is not case
        for each in (first.case, case) if is_quick else (case,):
            if 0 < (rate := await self.rate_of(each)) < 1:
                return self.adopt_rate(rate)

    async def _measure(self, case: Case[Any]) -> None:
        self._is_measured = True
        outcomes = list(map(self._widen, await self.calls.runs([self._timed(case)] * 2, "sampling")))
        is_steady = all(outcome.interesting for outcome in outcomes)
        if not is_steady and not self.calls.out_of_time:
            await self.measure_rate(case)

    def _widen(self, run: Run) -> Outcome:
        """The verdict on a run of a case that is known to have the bug, wherever it faults this time."""
        self.target = self.target.widened(self.verdict(run).signature)
        return self.verdict(run)

    async def _check_the_tool(self) -> None:
        """Run a case that is known to fail. If it does not, the refusals before it say nothing of their candidates."""
        for pause in thresholds.OUTAGE_PAUSES:
            await self.calls.pause(pause)
            works = (await self.shows(self.job(self._last_failing), "sampling")).reproduces is not False
            for key in self._refusals.settle(works and not pause):
                self._store.forget(key)
                self._has_voided = True
            if works:
                if pause:  # What looked like an outage may be a failure that comes only some of the time.
                    await self._measure(self._last_failing)
                return
        if self.cold or not (await self.shows(self.oracle.plain_job(self._last_failing), "sampling")).reproduces:
            raise Outage
        self.go_cold()

    async def _is_reworded(self, outcome: Outcome) -> bool:
        """A word of the message may be new in each run. Until the failure has recurred, one more run tells that."""
        is_close = without_varying_words(self.target.signature, outcome.signature)
        if is_close and self._last_failing is self.plan.first.case and not self._is_measured:
            self._rerun = self._rerun or self.calls.tasks.start(
                self.calls.one(self._timed(self._last_failing), "sampling")
            )
            self._widen(await result_of(self._rerun))
        return self.target.includes(outcome.signature)

    async def _is_another_place(self, case: Case[Any], outcome: Outcome) -> bool:
        """A bad pointer may fault in several places. A place is the target's if a known case faults there too."""
        found, target = outcome.signature, self.target.signature
        if not found or not (found.may_be_bad_pointer and target.may_be_bad_pointer):
            return False
        key = found.id, self._last_failing.program.stats.bytes.bit_length() // thresholds.HEAP_SIZE_BITS
        self._places[key] += 1
        # A slow run is spent only on a place that recurs. A stack that has varied once is looked at for longer.
        sightings = self._places[key] - (max(self._failing, default=0) > thresholds.SLOW_RUN_SECONDS)
        if 0 < sightings <= thresholds.PLACE_LOOKS * min(len(self.target.signatures), 2):
            shuffled = replace(self._timed(self._last_failing), fixed_addresses=False)  # It is so in the user's shell.
            for run in await self.calls.runs([shuffled] * 2, "sampling"):
                self._widen(run)
            # Poison is a huge number, which can make any program run out of memory, so only a signal counts.
            is_open = target.kind == "signal" and not self.target.includes(found)
            if is_open and await self._faults_when_poisoned(case, "sampling"):
                self.target = replace(self.target, borrowed=(*self.target.borrowed, found))
        return self.target.includes(found)

    async def _faults_when_poisoned(self, case: Case[Any], purpose: str) -> bool:
        """Whether the case faults at a place of the target's own once freed memory is poisoned.

        Where a stray read faults depends on what lies in the heap, and so on the rest of the program. Poison takes that
        away, so such a case has the target's bug, wherever it faults otherwise.
        """
        job, own = self._timed(case), self.target.without_borrowed()
        job = replace(job, env={**job.env, **POISONED_HEAP})
        rule = seen_within(min(len(own.signatures), thresholds.POISONED_TRIES))
        answer = await reproduces(self.calls, job, lambda run: self.criterion.verdict(run, own.includes), rule, purpose)
        return bool(answer.reproduces)

    def _key(self, case: Case[Any]) -> Key:
        """It covers the very run that the plan makes of the case, so a verdict cannot outlive the plan behind it."""
        if case not in self._runs:
            job = self.job(case)
            run = case.digest, job.argv, sorted(job.env.items()), sorted(job.files), bool(job.warm), self.cold
            self._runs[case] = digest({}, run)
        # One run is not enough to refuse a candidate of a flaky failure, so repeating is another way of running.
        return digest({}, (self._toolchain, self.target.rate < 1, self.target.signature.cause))[:8], self._runs[case]

    def _timed(self, case: Case[Any], patient: bool = False, again: bool = False) -> Job:
        """Even a case that is known to fail needs a short time-out: a crash handler can deadlock on a broken heap."""
        job = self.job(case)
        return replace(job, timeout=job.timeout or self._timeout(patient, again))

    def _timeout(self, patient: bool, again: bool) -> float:
        limit = self.calls.timeout
        if self.target.signature.kind == "hang":
            if self.cold or not self._ending:
                return limit
            return min(limit, max(thresholds.SHORTEST_HANG_SECONDS, thresholds.OUTLASTS * max(self._ending)))
        usual = thresholds.SLOWER * max(self._failing, default=limit) + thresholds.SLACK_SECONDS
        return limit if patient else min(limit, usual * (thresholds.PATIENCE_AGAIN if again else 1))
