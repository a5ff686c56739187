"""Checks that a case which fails in the input's words still has the input's bug.

The test of truth is that whatever cures the input also cures the result. A control is one such cure.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from ..contracts import Case, Control, Job, Oracle, ReducerError, Run
from ..sandbox.executor import Cancel
from .calls import Calls
from .criteria import Criterion

SLOWER, SLACK_SECONDS = 5, 60  # A control runs to its end, which may be far beyond the place where the input failed.


class Controls:
    def __init__(self, oracle: Oracle, criterion: Criterion, calls: Calls, seconds: float) -> None:
        """`seconds` is the time of the input's own run."""
        self._oracle, self._criterion, self._calls = oracle, criterion, calls
        self._timeout = min(calls.timeout, SLOWER * seconds + SLACK_SECONDS)
        self._answers: dict[tuple[str, str], bool] = {}
        self._added: dict[Control, Callable[[Run], bool]] = {}  # The core's own controls, each with what passing means.
        self._offered: list[Control] = []
        self._on_input: dict[Control, Future[bool]] = {}
        self._try_on_input: Callable[[Control], Future[bool]]
        self._lock = threading.Lock()
        self.promoted: set[str] = set()  # The names of those that every gain must now pass.

    def establish(self, case: Case[Any], offered: Iterable[Control], threads: ThreadPoolExecutor) -> None:
        """Keep the controls that the input passes. That is asked later, so that it does not delay the first gain."""
        self._offered = list(offered)
        self._answers |= {(control.name, case.digest): True for control in self._offered if control.known_to_pass}
        self._try_on_input = lambda control: threads.submit(self.passes, control, case)

    def start(self) -> None:
        """Try each offered control on the input, once and without waiting."""
        with self._lock:
            self._on_input = self._on_input or {control: self._try_on_input(control) for control in self._offered}

    def require_good(self, case: Case[Any], job: Callable[[Case[Any]], Job]) -> None:
        """Add the toolchain that the user named as good."""

        def passes(run: Run) -> bool:
            return not (run.timed_out or run.accident or self._criterion.read(run))

        if not self.add(Control("on the toolchain that was named as good", job, always=True), passes, case):
            raise ReducerError("The input fails on the good toolchain too; name a release on which it passes.")

    def add(self, control: Control, passes: Callable[[Run], bool], case: Case[Any]) -> bool:
        """From now on run this control on every gain, if the input `case` passes it."""
        self._added[control] = passes
        if not self.passes(control, case):
            del self._added[control]
            return False
        self.promoted.add(control.name)
        return True

    @property
    def all(self) -> list[Control]:
        return [control for control in (*self._offered, *self._added) if self._applies(control)]

    def _applies(self, control: Control) -> bool:
        """Whether the input passes it."""
        if control in self._added:
            return True
        self.start()
        return self._on_input[control].result()

    def checked_on(self, case: Case[Any]) -> list[Control]:
        """The controls that both the input and this case were seen to pass."""
        return [control for control in self.all if self._answers.get((control.name, case.digest))]

    def passes(
        self, control: Control, case: Case[Any], purpose: str = "controls", cancel: Cancel | None = None
    ) -> bool:
        key = control.name, case.digest
        if key not in self._answers:
            run = self._run(control.job(case), purpose, cancel)
            if run.accident == "budget":
                return False
            self._answers[key] = self._added[control](run) if control in self._added else run.ok
        return self._answers[key]

    def admit(self, case: Case[Any], purpose: str, cancel: Cancel | None = None) -> bool:
        """Whether a candidate that fails alike passes what every gain must pass."""
        if not all(self._run(job, purpose, cancel).ok for job in self._oracle.guards(case)):
            return False
        for control in (*self._offered, *self._added):
            answer = self._on_input.get(control)
            is_dropped = answer and answer.done() and not answer.result()
            # A candidate that passes need not wait for the input's own run.
            is_due = (control.always or control.name in self.promoted) and not is_dropped
            if is_due and not self.passes(control, case, purpose, cancel) and self._applies(control):
                return False
        return True

    def audit(self, case: Case[Any]) -> Control | None:
        """A control that this case fails. From now on that one is run on every gain."""
        failed = next((control for control in self.all if not self.passes(control, case)), None)
        if not failed or (failed.name, case.digest) not in self._answers:  # The budget left it without an answer.
            return None
        self.promoted.add(failed.name)
        return failed

    def refuse(self, case: Case[Any]) -> bool:
        """Whether the case may have been admitted before a control was promoted, and fails that control."""
        promoted = (control for control in (*self._offered, *self._added) if control.name in self.promoted)
        return any(not self.passes(control, case) for control in promoted)

    def _run(self, job: Job, purpose: str, cancel: Cancel | None) -> Run:
        return self._calls.run(replace(job, timeout=job.timeout or self._timeout), purpose, cancel)
