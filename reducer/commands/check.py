"""`reducer check`: does this toolchain have the bundle's bug?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..bundle.report import Report
from ..contracts import Job, Options, Signature
from ..verdicts.baseline import is_stored_bug
from ..verdicts.flaky import tries_to_see
from ..verdicts.target import Verdict
from .request import refuse_unused_toolchain
from .stored import Stored, open_bundle
from .workbench import Workbench

SIGNAL_TRIES = 5  # A bad pointer may fault elsewhere, or not at all, on the same input.


@dataclass(frozen=True)
class Check:
    bundle: str
    verdict: Verdict
    sentence: str
    exit_code: int  # As for git bisect, 0 is good, 1 is bad and 125 is a skip.


def check(
    bundle: str | Path, command: str | Sequence[str | Path] | None = None, *, fixed: bool = False, **options: Any
) -> Check:
    """Run the bundle's reproducer, under `python=`, `with_=` or another `command` if given."""
    stored = open_bundle(bundle, Options(**options), command)
    refuse_unused_toolchain(stored.command.words, replace(stored.request, good_python=None))
    verdict, signature = verdict_of(stored)
    codes = {"same": int(not fixed), "passes": int(fixed)}
    return Check(str(bundle), verdict, describe(verdict, signature), codes.get(verdict, 125))


def verdict_of(stored: Stored) -> tuple[Verdict, Signature | None]:
    with stored.workbench() as bench:
        return across_versions(bench.oracle.plain_job(bench.case), stored.report, bench)


def across_versions(job: Job, report: Report, bench: Workbench) -> tuple[Verdict, Signature | None]:
    """Repeats by the stored rate. Line numbers, offsets and paths may differ from the stored failure's."""
    wanted = report.signature
    tries = max(tries_to_see(report.rate_after), SIGNAL_TRIES if wanted.may_wander else 1)
    job = replace(
        job, backtrace=wanted.kind == "signal" and "Sanitizer" not in wanted.excerpt and not wanted.is_bare_signal
    )
    found: Signature | None = None
    for _ in range(tries):
        run = bench.calls.run(replace(job, fixed_addresses=False), "check")
        signature = None if run.accident not in (None, "memory") else bench.criterion.read(run)
        if signature and is_stored_bug(wanted, signature):
            return "same", signature
        if run.timed_out or run.accident:
            return "timeout" if run.timed_out else "invalid", None
        found = signature or found
    return ("other" if bench.oracle.is_crash(found) else "invalid", found) if found else ("passes", None)


def describe(verdict: Verdict, signature: Signature | None) -> str:
    if signature:
        how = "the same failure" if verdict == "same" else "cannot tell, it fails in another way"
        return f"{how}: {signature.summary}"
    return {"passes": "passes", "timeout": "cannot tell: it timed out"}.get(verdict, "cannot tell: it broke a limit")
