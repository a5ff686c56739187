"""Confirms the result as a maintainer would see it: cold, through `run.sh`, and without the user's variables."""

import os
import re
from collections.abc import Collection
from typing import Any

from .. import plugins, thresholds
from ..bundle import script
from ..contracts import Case, Job, Pace, Run
from ..search.halving import Sweep
from ..toolchains import pins
from ..verdicts.judge import Judge
from ..verdicts.repeats import reproduces, seen_within, tries_to_see

# These describe the machine and not the failure, so every run keeps them.
_OF_THE_MACHINE = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|LANG|LC_\w+|(?:DY)?LD_LIBRARY_PATH|PYTHON(?:PATH|HOME|USERBASE)"
    r"|PYENV_\w+|CONDA_PREFIX|VIRTUAL_ENV|\w+_VISIBLE_DEVICES|\w+_HOME|REDUCER_\w+"
)


def ambient_variables() -> list[str]:
    """The user's variables that someone else who runs the bundle would not have."""
    every_run = {*plugins.fixed_variables(), *(name for backend in plugins.backends() for name in backend.caches)}
    return sorted(name for name in os.environ if not _OF_THE_MACHINE.fullmatch(name) and name not in every_run)


def confirming_job(case: Case[Any], judge: Judge, kept: Collection[str] = (), times: int = 1) -> Job:
    """`kept` names the ambient variables that the run still gets. Several `times` share one folder."""
    request, plain = judge.oracle.request, judge.oracle.plain_job(case)
    files = {**case.files, **script.files(case, request), **pins.WITNESS_FILES}
    hidden = {name: None for name in ambient_variables() if name not in kept}
    for_sandbox = {name: value for name, value in plain.env.items() if name not in case.command.env}
    env = {**hidden, **for_sandbox, "PYTHON": request.python, **pins.witness_variables()}
    argv = ("sh", "-c", "sh run.sh >/dev/null 2>&1; " * (times - 1) + "exec sh run.sh")
    return Job(argv, files, env, gpu=plain.gpu, last=times == 1)


def confirm(
    case: Case[Any], judge: Judge, kept: Collection[str] = (), first: Run | None = None
) -> tuple[Run | None, int]:
    """A run that fails alike, if any does, and how many did not before it. The `first` may have been made already."""
    job, target = confirming_job(case, judge, kept), judge.target
    rule, seconds = seen_within(max(tries_to_see(target), 2)), thresholds.CONFIRMATION_SECONDS
    repeating = reproduces(judge.calls, job, judge.verdict, rule, "confirmation", seconds / target.rate, first=first)
    answer = judge.calls.tasks.complete(repeating)
    return answer.outcome.run if answer.reproduces else None, len(answer.outcomes) - answer.hits


def needed_variables(case: Case[Any], judge: Judge) -> dict[str, str]:
    """Of a case that was not confirmed, the fewest of the user's variables with which it is."""
    names = kept = [name for name in ambient_variables() if name not in case.command.env]
    if judge.calls.out_of_time or not confirm(case, judge, kept)[0]:
        return {}
    sweep = Sweep.over(len(names), Pace.HALVE).after(False)
    while not sweep.done and not judge.calls.out_of_time:
        fewer = sorted(set(names) - set(sweep.trial(names)))
        holds = bool(confirm(case, judge, fewer)[0])
        sweep, kept = sweep.after(holds), fewer if holds else kept
    return {name: os.environ[name] for name in kept} if sweep.done else {}
