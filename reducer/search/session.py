"""One shrink: holds the best case, and is what a strategy talks to."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from ..commands.workbench import Workbench
from ..contracts import Case, Oracle, Pass, Request, Run, Signature
from ..progress import Progress
from ..sandbox.executor import Cancel
from ..verdicts.baseline import check_steadiness
from ..verdicts.judge import Outcome
from .engine import Engine

# While gains are this large beside what is left, the failure seems steady enough, and no check of that holds them up.
STRIDE = 0.4


class ShrinkSession:
    def __init__(self, bench: Workbench, first: Run, deadline: float, progress: Progress) -> None:
        self._bench, self._deadline, self._progress = bench, deadline, progress
        self._engine = Engine(self, bench.judge, bench.threads, bench.calls.executor.width)
        self.best: Case[Any] = bench.case
        self.run = first
        self.complete = True  # no search was cut short by the budget
        self.faults: dict[str, str] = {}
        self.gains: Counter[str] = Counter()
        self.notes: list[str] = []
        self.on_gain: Callable[[], None] = lambda: None

    @property
    def request(self) -> Request:
        return self._bench.request

    @property
    def oracle(self) -> Oracle:
        return self._bench.oracle

    @property
    def signature(self) -> Signature:
        return self._bench.judge.targets[0]

    @property
    def output(self) -> str:
        return self.run.output

    def attempt(self, name: str, case: Case[Any] | None) -> bool:
        if case is None:
            return False
        self.at_work(name)
        judge = self._bench.judge
        if case.digest == self.best.digest:
            outcome = Outcome("same", self.signature, self.run)
        else:
            outcome = judge.cache.get(case.digest) or judge.judge(case, name, Cancel(), patient=True)
        if outcome.same:
            self.accept(name, case, outcome)
        return outcome.same

    def search(self, passes: Sequence[Pass[Any, Any]]) -> None:
        width = self._bench.calls.executor.width
        self._engine.width = min(width, self.oracle.most_workers() or width)
        self.complete &= self.seconds_left() > 0 and self._engine.run(passes)

    def probe(self, passes: Sequence[Pass[Any, Any]], start: Case[Any]) -> bool:
        before = self.best
        self._engine.probe(passes, start)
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
        self.on_gain()
        if gain < STRIDE * case.program.stats.bytes:
            check_steadiness(case, self.run, self._bench.judge, self._bench.threads)
        self.at_work(name)

    def at_work(self, name: str) -> None:
        self._bench.calls.purpose = name
        self._progress.status(name, self.best.program.stats, self._bench.calls.total)

    def seconds_left(self) -> float:
        """Less what it takes to print and confirm the result."""
        return self._deadline - time.monotonic() - 2 * self.run.seconds
