"""Checks that a case which fails in the input's words still has the input's bug.

The test of truth is that whatever cures the input also cures the result. A control is an alternative that cures it.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from .. import thresholds
from ..contracts import Alternative, Case, Run
from .calls import Calls
from .tasks import result_of


@dataclass
class _Control:
    alternative: Alternative
    input: Case[Any]
    passes: Callable[[Run], bool]
    on_every_gain: bool
    on_input: Future[bool | None] | None = None


class Controls:
    def __init__(self, calls: Calls, seconds: float) -> None:
        """`seconds` is the time of the input's own run."""
        self._calls = calls
        self._timeout = min(calls.timeout, thresholds.SLOWER * seconds + thresholds.CONTROL_SLACK_SECONDS)
        self._answers: dict[tuple[str, str], bool] = {}
        self._controls: dict[str, _Control] = {}

    def offer(
        self, alternatives: Iterable[Alternative], case: Case[Any], passes: Callable[[Run], bool] = lambda run: run.ok
    ) -> None:
        """Each is a control if the input `case` passes it. That is asked later, so that it does not delay a gain."""
        for each in alternatives:
            earlier = self._controls.get(each.name)
            new = _Control(each, case, passes, each.always)
            self._controls[each.name] = replace(earlier, alternative=each) if earlier else new
            if each.known_to_pass:
                self._answers[each.name, self._controls[each.name].input.digest] = True

    def withdraw(self, alternatives: Iterable[Alternative]) -> None:
        for each in alternatives:
            del self._controls[each.name]

    def start(self) -> None:
        """Try each alternative on the input, once and without waiting."""
        for control in self._controls.values():
            self._on_input(control)

    def cures_the_input(self, name: str) -> bool:
        return name in self._controls and bool(self._calls.tasks.result(self._on_input(self._controls[name])))

    @property
    def all(self) -> list[Alternative]:
        self.start()
        return [each.alternative for name, each in self._controls.items() if self.cures_the_input(name)]

    @property
    def has_a_specific_one(self) -> bool:
        """It waits for no other control's run of the input."""
        return any(each.alternative.is_specific and self.cures_the_input(name) for name, each in self._controls.items())

    def was_passed(self, name: str, case: Case[Any]) -> bool:
        return bool(self._answers.get((name, case.digest)))

    def passes(self, name: str, case: Case[Any]) -> bool | None:
        """None where the budget left it without an answer."""
        return self._calls.tasks.complete(self._passes(self._controls[name], case, "controls"))

    async def admit(self, case: Case[Any], purpose: str) -> bool:
        """Whether a candidate that fails alike passes what every gain must pass."""
        for control in list(self._controls.values()):
            is_dropped = control.on_input and control.on_input.done() and not control.on_input.result()
            # A candidate that passes need not wait for the input's own run.
            is_failed = control.on_every_gain and not is_dropped and not await self._passes(control, case, purpose)
            if is_failed and await result_of(self._on_input(control)) is True:
                return False
        return True

    def audit(self, case: Case[Any]) -> Alternative | None:
        """A control that this case fails. From now on that one is run on every gain."""
        failed = next((each for each in self.all if self.passes(each.name, case) is False), None)
        if failed:
            self._controls[failed.name].on_every_gain = True
        return failed

    @property
    def on_every_gain(self) -> list[str]:
        return [name for name, control in self._controls.items() if control.on_every_gain]

    def _on_input(self, control: _Control) -> Future[bool | None]:
        control.on_input = control.on_input or self._calls.tasks.start(self._passes(control, control.input, "controls"))
        return control.on_input

    async def _passes(self, control: _Control, case: Case[Any], purpose: str) -> bool | None:
        key = control.alternative.name, case.digest
        if key not in self._answers:
            job = control.alternative.job(case)
            run = await self._calls.one(replace(job, timeout=job.timeout or self._timeout), purpose)
            if run.accident == "budget":
                return None
            self._answers[key] = control.passes(run)
        return self._answers[key]
