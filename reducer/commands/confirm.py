"""Confirms the result as a maintainer would see it: cold, through `run.sh`."""

from typing import Any

from ..bundle import script
from ..contracts import Case, Job, Run
from ..toolchains import pins
from ..verdicts.flaky import tries_to_see
from ..verdicts.judge import Judge

SIGNAL_TRIES = 8  # where a bad pointer faults, and whether it does, depends on the heap


def confirm(case: Case[Any], judge: Judge) -> tuple[Run | None, int]:
    """A run that fails alike, if any does, and how many did not before it."""
    python = judge.oracle.request.python
    files = {**case.files, **script.files(case, judge.oracle.request, ""), **pins.WITNESS_FILES}
    plain = judge.oracle.plain_job(case)
    for_sandbox = {name: value for name, value in plain.env.items() if name not in case.command.env}
    env = {**for_sandbox, "PYTHON": python, **pins.witness_variables()}
    job = Job(("sh", "run.sh"), files, env, collect=(pins.LOADED,), gpu=plain.gpu)
    kind = judge.target.signature.kind
    tries = 1 if kind == "hang" else max(tries_to_see(judge.target.rate), SIGNAL_TRIES)
    spent = 0.0
    for misses in range(tries):
        run = judge.calls.run(job, "confirmation")
        if judge.verdict(run).interesting:
            return run, misses
        spent += run.seconds
        if judge.target.rate == 1 and spent > 20:
            break
    return None, tries
