"""Runs a candidate and gives the verdict."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..contracts import Case, Job, Oracle, ReducerError, Run, Signature
from ..sandbox.executor import Cancel
from ..signatures.runs import of_run
from .calls import Calls
from .flaky import still_fails

Verdict = Literal["same", "passes", "other", "invalid", "timeout"]

# A candidate is smaller than the best case, so one that takes far longer is not on its way to the same failure.
SLOWER, SLACK_SECONDS = 5, 2.0
GUARD_SECONDS = 60  # on top: a guard runs to the end, where the failure may come early
# In the search for a hang, a candidate counts as hanging when it outlasts those that ended by this factor.
OUTLASTS, SHORTEST_HANG = 8, 0.5


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    signature: Signature | None = None
    run: Run | None = None  # kept only where the failure is the same

    @property
    def same(self) -> bool:
        return self.verdict == "same"


class Judge:
    def __init__(self, oracle: Oracle, calls: Calls) -> None:
        self.oracle, self.calls = oracle, calls
        self.targets: list[Signature] = []  # more than one where the same input faults at several places
        self.rate, self.sampled = 1.0, False
        self.plain = False  # no shortcuts: cold runs and the full time-out
        self.cache: dict[str, Outcome] = {}
        self.on_verdict: Callable[[Case[Any], Outcome], None] = lambda case, outcome: None
        self._failing: deque[float] = deque(maxlen=4)
        self._ending: deque[float] = deque(maxlen=8)
        try:
            match = oracle.request.options.match
            self._match = re.compile(match, re.MULTILINE) if match else None
        except re.error as error:
            raise ReducerError(f"--match is not a regular expression: {error}.") from None

    def read(self, run: Run) -> Signature | None:
        if not self._match:
            return self.oracle.read(run, of_run(run))
        hit = self._match.search(run.output)
        if not hit:
            return None
        line = run.output[run.output.rfind("\n", 0, hit.start()) + 1 :].partition("\n")[0].strip()
        return Signature("custom", line[:200] or self._match.pattern, self._match.pattern, excerpt=line[:2000])

    def verdict(self, run: Run) -> Outcome:
        """Of one run, without the guards."""
        if run.accident:
            return Outcome("invalid")
        signature = self.read(run)
        if signature is None:
            return Outcome("timeout" if run.timed_out else "passes")
        if any(target.same_failure(signature) for target in self.targets):
            return Outcome("same", signature, run)
        if run.timed_out:
            return Outcome("timeout")
        return Outcome("other" if self.oracle.is_crash(signature) else "invalid", signature)

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        if self.plain:
            return self.oracle.plain_job(case, python)
        # A bad pointer faults at one place more often when the heap is laid out alike.
        return replace(self.oracle.job(case, python), fixed_addresses=True)

    def judge(self, case: Case[Any], purpose: str, cancel: Cancel, patient: bool = False) -> Outcome:
        job = self.job(case)
        job = replace(job, timeout=job.timeout or self._timeout(patient))
        seen: list[Outcome] = []

        def shows() -> bool:
            run = self.calls.run(job, purpose, cancel)
            seen.append(self.verdict(run))
            self.observe(run, seen[-1].same)
            return seen[-1].same

        same = still_fails(shows, self.rate)
        outcome = next(outcome for outcome in seen if outcome.same == same)
        if same and not self.is_valid(case, purpose, cancel):
            outcome = Outcome("invalid")
        self.cache[case.digest] = outcome
        self.on_verdict(case, outcome)
        return outcome

    def is_valid(self, case: Case[Any], purpose: str, cancel: Cancel | None = None) -> bool:
        limit = min(self.calls.timeout, GUARD_SECONDS + self._timeout(patient=False))
        guards = (replace(job, timeout=job.timeout or limit) for job in self.oracle.guards(case))
        return all(self.calls.run(job, purpose, cancel).ok for job in guards) and self.is_good(case, purpose, cancel)

    def is_good(self, case: Case[Any], purpose: str, cancel: Cancel | None = None) -> bool:
        """Whether it passes on the toolchain of `--good-python`."""
        python = self.oracle.request.good_python
        return not python or self.calls.run(self.job(case, python), purpose, cancel).ok

    def observe(self, run: Run, same: bool) -> None:
        if not run.timed_out:
            (self._failing if same else self._ending).append(run.seconds)

    def _timeout(self, patient: bool) -> float:
        limit = self.calls.timeout
        if self.targets[0].kind == "hang":
            ended = list(self._ending)
            return limit if self.plain or not ended else min(limit, max(SHORTEST_HANG, OUTLASTS * max(ended)))
        return limit if patient else min(limit, SLOWER * max(list(self._failing), default=limit) + SLACK_SECONDS)
