"""The one place that repeats a run, because a failure may show only some of the time.

A rule looks at the hits and the runs so far, and says yes, no, or None for "run it again". Thus `seen_within(3)`
says yes at the first hit and no after three misses. Where the time or the budget ends first, the answer is unknown.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from .. import thresholds
from ..contracts import Job, Run
from .calls import Calls
from .target import Outcome, Target

Rule = Callable[[int, int], bool | None]


@dataclass(frozen=True)
class Answer:
    reproduces: bool | None  # None is unknown.
    outcomes: list[Outcome]  # There is at least one.

    @property
    def hits(self) -> int:
        return sum(outcome.interesting for outcome in self.outcomes)

    @property
    def outcome(self) -> Outcome:
        """The run that best stands for the answer. Another failure says more than a pass does."""
        agreeing = [each for each in self.outcomes if each.interesting == bool(self.reproduces)] or self.outcomes
        return next((each for each in agreeing if each.verdict != "passes"), agreeing[0])


async def reproduces(
    calls: Calls,
    job: Job,
    verdict: Callable[[Run], Outcome],
    rule: Rule,
    purpose: str,
    seconds: float = math.inf,
    at_once: int = 1,
    first: Run | None = None,
) -> Answer:
    """Run the job until the rule decides. The `first` run may have been made already."""
    until = time.monotonic() + seconds
    runs, outcomes = [first] if first else await calls.runs([job] * at_once, purpose), list[Outcome]()
    while True:
        outcomes += map(verdict, runs)
        if any(run.accident == "budget" for run in runs):
            return Answer(None, outcomes)
        answer = Answer(rule(sum(each.interesting for each in outcomes), len(outcomes)), outcomes)
        is_late = time.monotonic() + runs[-1].seconds > until or calls.out_of_time
        if answer.reproduces is not None or is_late or runs[-1].timed_out:  # Nobody would wait for it twice.
            return answer
        runs = await calls.runs([job] * at_once, purpose)


def seen_within(tries: int) -> Rule:
    return lambda hits, runs: True if hits else False if runs >= tries else None


def at_rate(rate: float) -> Rule:
    """Wald's sequential test of "fails at `rate`" against "fails far more rarely". A steady failure takes one run."""
    likely = thresholds.RATE_CAUTION * rate
    of_a_hit, of_a_miss = math.log(thresholds.RARER), math.log((1 - likely) / (1 - likely / thresholds.RARER))

    def rule(hits: int, runs: int) -> bool | None:
        evidence = hits * of_a_hit + (runs - hits) * of_a_miss
        return evidence > 0 if abs(evidence) >= math.log(thresholds.ODDS) else None

    return seen_within(1) if rate >= 1 else rule


def enough_for_a_rate(hits: int, runs: int) -> bool | None:
    is_enough = runs >= thresholds.RATE_RUNS and (hits >= thresholds.RATE_HITS or runs >= thresholds.MOST_RATE_RUNS)
    return hits > 0 if is_enough else None


def tries_to_see(target: Target) -> int:
    """After this many runs in a row that do not show the failure, a case does not have it."""
    steady = thresholds.BAD_POINTER_TRIES if target.signature.may_be_bad_pointer else 1
    if target.rate >= 1:
        return steady
    return max(steady, math.ceil(math.log(1 / thresholds.ODDS) / math.log(1 - thresholds.RATE_CAUTION * target.rate)))
