"""Walks the plan with many workers.

The plan is sequential, and one worker follows it exactly. Further workers run the trials that are most likely to come
next. When a guess was wrong its run is cancelled, unless its answer still tells something: an edit refused on a larger
program is not tried again in this round, and one that held is merged with the other winners by the next guesses.
"""

import heapq
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from ..contracts import Case, Pass, Session
from ..sandbox.executor import Cancel, Cancelled
from ..verdicts.judge import Judge, Outcome
from .plan import Key, Round, Trial

UNLIKELY = 0.02  # a guess below this chance is not worth its run
LIKELY = 0.97  # the chance that an edit which held on a larger program holds again
LOOK_AHEAD = 400  # settled trials to walk past in search of open ones


class Host(Session, Protocol):
    faults: dict[str, str]

    def accept(self, name: str, case: Case[Any], outcome: Outcome) -> None: ...

    def seconds_left(self) -> float: ...

    def at_work(self, name: str) -> None: ...


@dataclass
class Flight:
    trial: Trial
    cancel: Cancel
    grounded: bool  # every gain that it assumes has held at least once, so a refusal is worth remembering


class Guess(NamedTuple):
    negated_chance: float
    order: int
    reach: Callable[[], Trial | None]
    grounded: bool


class Engine:
    def __init__(self, host: Host, judge: Judge, threads: ThreadPoolExecutor, width: int) -> None:
        self.host, self.judge, self.threads, self.width = host, judge, threads, width
        self.flights: dict[Future[Outcome], Flight] = {}
        self.promising: set[Key] = set()
        self.record: dict[tuple[str, bool], tuple[float, float]] = {}  # (pass, closing) -> recent (held, tried)

    def run(self, passes: Sequence[Pass[Any, Any]]) -> bool:
        """Whether the fixed point was reached in time."""
        try:
            closing = False
            while True:
                before = self.host.best
                if not self._round(Round(passes, self.host, closing, self.host.faults), before):
                    return False
                if closing and self.host.best is before:
                    return True
                closing = True
        finally:
            self._cancel(lambda flight: True)

    def probe(self, passes: Sequence[Pass[Any, Any]], start: Case[Any]) -> None:
        try:
            self._round(Round(passes, self.host, False, self.host.faults), start, until_gain=True)
        finally:
            self._cancel(lambda flight: True)

    def _round(self, round: Round, start: Case[Any], until_gain: bool = False) -> bool:
        self.promising.clear()
        trial = round.first_trial(start)
        while trial:
            if self.host.seconds_left() <= 0:
                return False
            held = self._settled(trial)
            if held is None:
                self.host.at_work(trial.step.name)
                self._launch(trial)
                self._land()
                continue
            if held and trial.candidate:
                self.host.accept(trial.step.name, trial.candidate, self.judge.cache[trial.candidate.digest])
                if until_gain:
                    break
            trial = trial.advance(held)
        return True

    def _settled(self, trial: Trial) -> bool | None:
        if trial.key in trial.round.refused or trial.candidate is None:
            return False
        outcome = self.judge.cache.get(trial.candidate.digest)
        return None if outcome is None else outcome.same

    def _launch(self, root: Trial) -> None:
        """Fill the workers with the likeliest open trials under `root`."""
        order = itertools.count()
        frontier = [Guess(-1.0, next(order), lambda: root, True)]
        wanted: dict[Trial, bool] = {}
        for _ in range(LOOK_AHEAD):
            if not frontier or len(wanted) == self.width:
                break
            if wanted and any(future.done() for future in self.flights):
                return  # a large candidate takes longer to build than to run, and this answer may make it needless
            negated, _, reach, grounded = heapq.heappop(frontier)
            if not (trial := reach()):  # listed only now, as most guesses never reach a worker
                continue
            held = self._settled(trial)
            if held is None:
                wanted[trial] = grounded
                self._start(trial, grounded)  # at once: building the next guess can take as long as a run
            if trial.step.costly or len(wanted) == self.width:
                continue
            chance = self._chance(trial) if held is None else float(held)
            for outcome, weight in ((False, 1 - chance), (True, chance)):
                if -negated * weight > UNLIKELY:
                    firm = grounded and (not outcome or chance >= LIKELY)
                    heapq.heappush(frontier, Guess(negated * weight, next(order), partial(trial.peek, outcome), firm))
        keys = {trial.key for trial in wanted}
        self._cancel(lambda flight: flight.trial.key not in keys and not self._telling(flight, root))
        for trial, grounded in wanted.items():
            self._start(trial, grounded)

    def _telling(self, flight: Flight, root: Trial) -> bool:
        trial = flight.trial
        if (
            not flight.grounded
            or trial.round is not root.round
            or trial.sweep.choose
            or trial.key in root.round.refused
        ):
            return False
        return len(trial.key[1]) == 1 or (trial.edits is root.edits and root.sweep.awaits(trial.sweep.chunk))

    def _start(self, trial: Trial, grounded: bool) -> None:
        candidate = trial.candidate
        assert candidate
        if len(self.flights) >= self.width:
            return
        for flight in self.flights.values():
            twin = flight.trial.candidate
            if (twin and twin.digest == candidate.digest) or (flight.grounded and flight.trial.key == trial.key):
                return
        flight = Flight(trial, Cancel(), grounded)
        self.flights[self.threads.submit(self.judge.judge, candidate, trial.step.name, flight.cancel)] = flight

    def _land(self) -> None:
        done, _ = wait(self.flights, min(self.host.seconds_left(), 1.0), FIRST_COMPLETED)
        for future in done:
            flight = self.flights.pop(future)
            try:
                held = future.result().same
            except Cancelled:
                continue
            trial = flight.trial
            wins, tries = self.record.get((trial.step.name, trial.round.closing), (0.0, 0.0))
            self.record[trial.step.name, trial.round.closing] = 0.9 * wins + held, 0.9 * tries + 1
            if held:
                self.promising.add(trial.key)
            elif flight.grounded:
                trial.round.refused.add(trial.key)

    def _chance(self, trial: Trial) -> float:
        if trial.key in self.promising:
            return LIKELY
        wins, tries = self.record.get((trial.step.name, trial.round.closing), (0.0, 0.0))
        prior = 0.03 if trial.round.closing else 0.3
        # Guessing a refusal is by far the safer mistake: that run's answer is of use either way. The power is tuned.
        return min((wins + 2 * prior) / (tries + 2), 0.8) ** 5

    def _cancel(self, stale: Callable[[Flight], bool]) -> None:
        for future, flight in list(self.flights.items()):
            if stale(flight):
                flight.cancel.request()
                del self.flights[future]
