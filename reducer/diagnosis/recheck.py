"""Runs a stored result again, on a toolchain that may be another than it was made with."""

from dataclasses import replace
from functools import partial

from ..bundle.migrations import is_stored_bug
from ..bundle.report import Report
from ..contracts import DoesNotFail, Job
from ..verdicts.repeats import reproduces, seen_within, tries_to_see
from ..verdicts.target import Outcome, Target
from .stored import Stored
from .workbench import Workbench


def outcome_of(stored: Stored) -> Outcome:
    with stored.workbench() as bench:
        return recheck(bench.oracle.plain_job(bench.case), stored.report, bench)


def recheck(job: Job, report: Report, bench: Workbench) -> Outcome:
    """Repeats by the stored rate. Line numbers, offsets and paths may differ from the stored failure's."""
    wanted = report.signature
    needs_a_stack = wanted.kind == "signal" and "Sanitizer" not in wanted.excerpt and not wanted.is_bare_signal
    verdict = partial(bench.criterion.verdict, is_target=partial(is_stored_bug, wanted))
    rule = seen_within(tries_to_see(Target((wanted,), report.rate_after)))
    repeating = reproduces(bench.calls, replace(job, backtrace=needs_a_stack), verdict, rule, "check")
    answer = bench.calls.tasks.complete(repeating)
    return Outcome("timeout") if answer.reproduces is None else answer.outcome


def describe(outcome: Outcome) -> str:
    if outcome.signature:
        how = "the same failure" if outcome.interesting else "cannot tell, it fails in another way"
        return f"{how}: {outcome.signature.summary}"
    said = {"passes": "passes", "timeout": "cannot tell: it timed out"}
    return said.get(outcome.verdict, "cannot tell: it broke a limit")


def require_stored(report: Report, target: Target) -> None:
    """Work on a bundle goes on only while its reproducer shows the bug that it was stored with."""
    is_unnamed = report.signature.is_bare_signal and target.signature.kind == "signal"
    if not is_unnamed and not any(is_stored_bug(report.signature, each) for each in target.signatures):
        raise DoesNotFail(f"The bundle's reproducer now fails in another way: {target.signature.summary}")
