"""timeline ARGUMENT...: runs `reducer ARGUMENT...`, and prints when each of its runs began and ended, and each gain.

A run's wait is the time before it had a worker whose toolchain was loaded.
"""

import sys
import time
from typing import Any

from reducer.cli import main as reducer
from reducer.contracts import Case, Job, Run
from reducer.sandbox.executor import Cancel
from reducer.search.session import ShrinkSession
from reducer.verdicts.calls import Calls
from reducer.verdicts.target import Outcome


def main() -> None:
    began, events = time.monotonic(), list[tuple[float, str]]()
    once, accept = Calls._once, ShrinkSession.accept

    def timed(calls: Calls, job: Job, purpose: str, cancel: Cancel) -> Run:
        start, said = time.monotonic() - began, "cancelled"
        try:
            run = once(calls, job, purpose, cancel)
            said = f"status {run.status}, waited {time.monotonic() - began - start - run.seconds:.2f}"
            return run
        finally:
            events.append(
                (start, f"{time.monotonic() - began:7.2f} {'warm' if job.warm else 'cold'} {purpose}: {said}")
            )

    def noted(session: ShrinkSession, name: str, case: Case[Any], outcome: Outcome) -> None:
        events.append((time.monotonic() - began, f"{'':7} GAIN {name}: {case.program.stats.bytes} bytes"))
        accept(session, name, case, outcome)

    Calls._once, ShrinkSession.accept = timed, noted  # type: ignore[method-assign, assignment]
    try:
        reducer()
    finally:
        events.append((time.monotonic() - began, f"{'':7} END after {time.process_time():.1f} s of reducer's own CPU"))
        print(*(f"{start:7.2f} {text}" for start, text in sorted(events)), sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main()
