"""The order of trials: which pass and which chunk come next, given how each earlier trial went.

A round goes through the passes, starts over after each gain, and does not retry what it has seen refused. The first
round halves, and takes the passes that have paid best first. Closing rounds try single edits, until one gains
nothing: that is the fixed point.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from ..contracts import Case, Pace, Pass, Session
from .halving import Sweep
from .ranking import Ranking

T = TypeVar("T")
Key = tuple[str, tuple[Hashable, ...]]

# After this many refusals in a row, with more than as many edits left, a pass does not suit the program as it is.
# The first round then turns to the others, and comes back once the program has halved.
PATIENCE = 14
# Building a candidate costs as much as the program that the edits were listed on. Once the best case is this many
# times smaller than a large one, listing afresh is worth the few runs that it repeats.
OUTGROWN, LARGE_UNITS = 6, 4000


@dataclass
class Round:
    passes: Sequence[Pass[Any, Any]]
    session: Session
    closing: bool
    faults: dict[str, str]
    refused: set[Key] = field(default_factory=set)
    paused: dict[str, int] = field(default_factory=dict)  # A pass ran out of patience at so many units.
    first_trials: dict[tuple[int, Case[Any]], "Trial | None"] = field(default_factory=dict)
    orders: dict[Case[Any], list[Pass[Any, Any]]] = field(default_factory=dict)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.passes)

    def order(self, case: Case[Any]) -> list[Pass[Any, Any]]:
        """It is fixed once it has been asked for, so that the guesses made for a case stay good."""
        if case not in self.orders:
            self.orders[case] = self.ranking.order()
        return self.orders[case]

    def guarded(self, step: Pass[Any, Any], work: Callable[[], T]) -> T | None:
        """A fault in one pass costs that pass alone."""
        if step.name in self.faults:
            return None
        try:
            return work()
        except Exception as error:
            self.faults[step.name] = f"{type(error).__name__}: {error}"
            return None

    def first_trial(self, case: Case[Any], start: int = 0, ahead: bool = False) -> "Trial | None":
        """The first trial from the pass at `start` on. A look `ahead` leaves out the costly passes."""
        for index, step in enumerate(self.order(case)[start:], start):
            if (self.closing and step.shortcut) or self._is_paused(step, case) or (ahead and step.costly):
                continue
            if (index, case) not in self.first_trials:
                edits = self._open_edits(step, case)
                pace = Pace.EACH if self.closing and step.pace is Pace.HALVE else step.pace
                sweep = Sweep.over(len(edits), pace)
                self.first_trials[index, case] = Trial(self, index, step, case, edits, sweep, case) if edits else None
            if trial := self.first_trials[index, case]:
                return trial
        return None

    def leave(self, case: Case[Any]) -> None:
        """The search has moved on to `case`, so it cannot come back to a larger one."""
        self.first_trials = {key: trial for key, trial in self.first_trials.items() if key[1].size <= case.size}
        self.orders = {each: order for each, order in self.orders.items() if each.size <= case.size}

    def _is_paused(self, step: Pass[Any, Any], case: Case[Any]) -> bool:
        return step.name in self.paused and 2 * case.program.stats.units > self.paused[step.name]

    def _open_edits(self, step: Pass[Any, Any], case: Case[Any]) -> list[Hashable]:
        listed = self.guarded(step, lambda: step.edits(case, self.session)) or ()
        return [edit for edit in listed if (step.name, (edit,)) not in self.refused]


@dataclass(eq=False)
class Trial:
    """One candidate, and a node of the tree of outcomes."""

    round: Round
    index: int  # This is the place of its pass in the order for `base`.
    step: Pass[Any, Any]
    base: Case[Any]  # The edits were listed on this case.
    edits: Sequence[Hashable]
    sweep: Sweep
    current: Case[Any]  # This is the best case, if every trial above this one went as assumed.
    _next: dict[bool, "Trial"] = field(default_factory=dict)

    @cached_property
    def key(self) -> Key:
        chunk = self.sweep.chunk
        return self.step.name, tuple(self.edits[chunk.start : chunk.stop])

    @cached_property
    def candidate(self) -> Case[Any] | None:
        def build() -> Case[Any] | None:
            case = self.step.apply(self.base, self.sweep.trial(self.edits), self.round.session)
            return case if case and case.size < self.current.size else None

        return self.round.guarded(self.step, build)

    def peek(self, interesting: bool) -> "Trial | None":
        """The trial that would follow, as far as that can be known without a run."""
        return self._follow(interesting, ahead=True)

    def advance(self, interesting: bool) -> "Trial | None":
        """Record how this trial went. None ends the round."""
        sweep = self.sweep.after(interesting)
        if not self.round.closing and (tried := vars(self).get("candidate")):  # One that was never built cost no run.
            after = tried if interesting else self.current
            self.round.ranking.record(self.step.name, self.current.program.stats.bytes, after.program.stats.bytes)
        if not interesting:
            self.round.refused.add(self.key)
        self.round.refused.update((self.step.name, (self.edits[i],)) for i in sweep.needed[len(self.sweep.needed) :])
        if self._out_of_patience(sweep):
            self.round.paused[self.step.name] = self.current.program.stats.units
        if interesting and self.candidate:
            self.round.leave(self.candidate)
        return self._follow(interesting, ahead=False)

    def _out_of_patience(self, sweep: Sweep) -> bool:
        return not self.round.closing and sweep.misses >= PATIENCE and sweep.left > PATIENCE

    def _outgrown(self, current: Case[Any]) -> bool:
        units = self.base.program.stats.units
        return bool(units > LARGE_UNITS and OUTGROWN * current.program.stats.units < units)

    def _follow(self, interesting: bool, ahead: bool) -> "Trial | None":
        if interesting in self._next:
            return self._next[interesting]
        current = (interesting and self.candidate) or self.current
        sweep = self.sweep.after(interesting)
        if not sweep.done and not self._out_of_patience(sweep) and not (interesting and self._outgrown(current)):
            self._next[interesting] = Trial(self.round, self.index, self.step, self.base, self.edits, sweep, current)
            return self._next[interesting]
        return self.round.first_trial(current, 0 if sweep.taken else self.index + 1, ahead)
