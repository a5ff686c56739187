"""Lets a back end that still keeps state serve the contract of plans, until the last of them is converted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from reducer.contracts import Alternative, Case, Command, Job, Observation, Oracle, Plan, Rerun, Run, Signature, Variant


@dataclass(frozen=True)
class Restart:
    why: str = ""
    oracle: str | None = None
    command: Command | None = None


class LegacyOracle(Oracle):
    tracker: ClassVar[str | None] = None

    def first_job(self, case: Case[Any]) -> Job:
        return self.job(case)

    def reconsider(self, case: Case[Any], signature: Signature | None, run: Run) -> Restart | None:
        return None

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        pass

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        return ()

    def most_workers(self) -> int | None:
        return None

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        return ()

    def watched_job(self, case: Case[Any]) -> Job:
        return self.plain_job(case) if case.command.wrapper else self.first_job(case)

    def diagnose(self, first: Observation, rerun: Rerun) -> Observation:
        while restart := self.reconsider(first.case, first.signature, first.run):
            notes = (*first.notes, *filter(None, [restart.why]))
            if restart.oracle:
                other = rerun.by(restart.oracle)
                return replace(other, notes=(*notes, *other.notes))
            first = replace(rerun.under(restart.command or self.command(first.case.program)), notes=notes)
        return first

    def plan(self, first: Observation) -> Plan[Any]:
        assert first.signature
        self.begin(first.case, first.signature, first.run)
        controls, tracker = tuple(self.controls(first.case, first.signature)), self.tracker or self.backend.tracker
        return Plan(first, None, alternatives=controls, workers=self.most_workers(), tracker=tracker)

    def workarounds(self, plan: Plan[Any]) -> Iterable[Alternative]:
        def job(variant: Variant, case: Case[Any]) -> Job:
            others = () if case is plan.first.case else self.variants(case)
            default = case.with_command(**vars(variant.case.command))
            changed = next((each.case for each in others if each.change == variant.change), default)
            return self.plain_job(changed) if changed.command.wrapper else self.job(changed)

        variants = (each for each in self.variants(plan.first.case) if each.case.digest != plan.first.case.digest)
        return (Alternative(each.change, partial(job, each)) for each in variants)
