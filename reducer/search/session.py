"""One shrink. It holds the best case, and is what a strategy talks to."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from .. import thresholds
from ..contracts import Alternative, Case, Constraint, Oracle, Pass, Plan, Program, Request, Signature
from ..contracts.matching import has_margin
from ..contracts.passes import Requirement
from ..progress import Progress
from ..verdicts.judge import Judge
from ..verdicts.target import Outcome
from .engine import Engine
from .history import Accepted, History


class Drifted(Exception):
    """The best case fails a control, so it has another bug than the input."""

    def __init__(self, control: Alternative) -> None:
        self.control = control


class ShrinkSession:
    def __init__(self, judge: Judge, deadline: float, progress: Progress, reread: Callable[[Program], Program]) -> None:
        """`reread` gives a program as its strategy would load it from a file."""
        self.judge, self._deadline, self._progress, self._reread = judge, deadline, progress, reread
        self._engine, start = Engine(self, judge), Accepted(judge.plan.first.case, judge.plan.first.run)
        self.history, self._audited = History(start), 0
        self.best, self.run = start
        self.complete = True  # No search was cut short by the budget.
        self.confirmed = False
        self.faults: dict[str, str] = {}
        self.gains: Counter[str] = Counter()
        self.notes: list[str] = []
        self.on_gain: list[Callable[[], object]] = []  # Each is called when the best case has changed.
        self.has_left_out = False  # Some pass could not run.
        self._required: Requirement | None = None

    @property
    def request(self) -> Request:
        return self.oracle.request

    @property
    def oracle(self) -> Oracle:
        return self.judge.oracle

    @property
    def signature(self) -> Signature:
        return self.judge.target.signature

    @property
    def output(self) -> str:
        return self.run.output

    @property
    def plan(self) -> Plan[Any]:
        return self.judge.plan

    @property
    def has_spare_workers(self) -> bool:
        return self.judge.calls.workers >= thresholds.SPARE_WORKERS_FROM

    @property
    def constraints(self) -> Constraint:
        is_weak = self.signature.is_weak and self.signature.kind != "custom"  # The user's own test defines the bug.
        if is_weak and not self.judge.controls.has_a_specific_one:
            return self.plan.constraints | self.plan.constraints_if_weak
        return self.plan.constraints

    @property
    def careful(self) -> bool:
        return Constraint.MEANING in self.constraints

    def replan(self, plan: Plan[Any]) -> None:
        self.judge.replan(plan)

    def left_out(self, name: str, why: str) -> None:
        self.has_left_out = True
        self.note(f"The edits of {name} were left out, because {why}.")

    def admits(self, case: Case[Any], outcome: Outcome) -> bool:
        """Whether a candidate with this outcome may become the best case."""
        is_refused = self._required and outcome.run and not self._required(case, outcome.run.output)
        return outcome.interesting and not is_refused and has_margin(self.signature, outcome.signature)

    def holds(self, name: str, case: Case[Any]) -> bool:
        return self.admits(case, self._outcome(name, case, patient=False))

    def audited(self, work: Callable[[], None]) -> None:
        """Do the work. Where a control shows that it drifted to another bug, do it again from before that."""
        while True:
            try:
                work()
                self._audit()
                return
            except Drifted as drift:
                control = drift.control
            self.note(f"A smaller case did not pass {control.name} as the input does, so the search went back.")
            self.go_back(partial(self.judge.controls.passes, control.name))

    def go_back(self, holds: Callable[[Case[Any]], object]) -> None:
        """Make the latest case that `holds` the best one."""
        self.history.go_back(holds)
        self.restart()

    def restart(self) -> None:
        """Put the best case in the form from which a strategy starts."""
        case, self.run = self.history.last
        self.best = case.with_program(self._reread(case.program))
        self._announce()

    def attempt(self, name: str, case: Case[Any] | None) -> bool:
        if case is None:
            return False
        self.at_work(name)
        if case.digest == self.best.digest:
            outcome = Outcome("same", self.signature, self.run)
        else:
            outcome = self._outcome(name, case, patient=True)
        if admitted := self.admits(case, outcome):
            self.accept(name, case, outcome)
        return admitted

    def search(self, passes: Sequence[Pass[Any, Any]], required: Requirement | None = None) -> None:
        with self._requiring(required):
            self.complete &= self.seconds_left() > 0 and self._engine.run(self._allowed(passes))

    def probe(self, passes: Sequence[Pass[Any, Any]], start: Case[Any], required: Requirement | None = None) -> bool:
        before = self.best
        with self._requiring(required):
            self._engine.probe(self._allowed(passes), start)
        return self.best is not before

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)
            self._progress.note(sentence)

    def accept(self, name: str, case: Case[Any], outcome: Outcome) -> None:
        assert outcome.run
        gain = self.best.program.stats.bytes - case.program.stats.bytes
        self.gains[name] += gain
        self.best, self.run = case, outcome.run
        self.history.add(Accepted(case, outcome.run))
        self._announce()
        self.judge.controls.start()
        if gain < thresholds.LARGE_GAIN * case.program.stats.bytes:
            self.judge.check_steadiness(case, self.run, aside=self.has_spare_workers)
        calls = self.judge.calls
        is_due = calls.total - self._audited > thresholds.CALLS_BETWEEN_AUDITS * max(calls.workers, 2)
        if is_due and self.seconds_left() > 0:
            self._audit()
        self.at_work(name)

    def at_work(self, name: str) -> None:
        self.judge.calls.purpose = name
        self._progress.status(name, self.best.program.stats, self.judge.calls.total)

    def seconds_left(self) -> float:
        """What the budget leaves, less the time that it takes to print and confirm the result."""
        return self._deadline - time.monotonic() - 2 * self.run.seconds

    @contextmanager
    def _requiring(self, required: Requirement | None) -> Iterator[None]:
        self._required = required
        try:
            yield
        finally:
            self._required = None

    def _announce(self) -> None:
        for listener in self.on_gain:
            listener()

    def _outcome(self, name: str, case: Case[Any], patient: bool) -> Outcome:
        return self.judge.known(case) or self.judge.calls.tasks.complete(self.judge.judge(case, name, patient))

    def _allowed(self, passes: Sequence[Pass[Any, Any]]) -> list[Pass[Any, Any]]:
        return [step for step in passes if not (step.changes and step.changes & self.constraints)]

    def _audit(self) -> None:
        self._audited = self.judge.calls.total
        if failed := self.judge.controls.audit(self.best):
            raise Drifted(failed)
