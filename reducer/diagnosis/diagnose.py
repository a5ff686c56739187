"""Learns how the input fails, before anything is shrunk, and refuses a failure that is the set-up's."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

from .. import thresholds
from ..contracts import Alternative, DoesNotFail, Observation, ReducerError, Run, matches
from ..contracts.tracing import Tracer
from ..signatures.scan import failures
from ..verdicts.judge import Judge
from ..verdicts.repeats import reproduces, seen_within
from . import set_up, side_files
from .first_runs import FirstRun, FirstRuns
from .workbench import Workbench

_FORK_DIFFERS = "A forked run does not fail as a fresh one does, so each candidate starts the toolchain anew."
_ALWAYS_COLD = "The test or the timing starts the command itself, so each run has to import the toolchain anew."


@dataclass(frozen=True)
class Diagnosis:
    bench: Workbench  # It has the back end and the command under which the input fails.
    judge: Judge  # It has the plan and the target.
    source: Workbench  # It has the user's own input, where `bench` has a recording of that.


def diagnose(bench: Workbench) -> Diagnosis:
    calls, early = bench.calls, set_up.canary(bench)
    job = bench.criterion.job(early) if early else None
    job = job and replace(job, watch=side_files.watch(bench.request, bench.is_new and not bench.lowered))
    # A canary with hooks waits for the plan, which stops it where the input failed. Any other runs beside the input.
    is_early = calls.workers > 1 and not isinstance(bench.oracle, Tracer)
    beside = calls.tasks.start(calls.one(job, "start")) if job and not job.warm and is_early else None
    first = FirstRuns(bench).best()
    try:
        seen, tries = failing(first, bench.request.options.tries)
    except DoesNotFail as error:
        raise DoesNotFail(_unequal_times(bench) or str(error)) from None
    source = first.bench if first.bench.request.input == bench.request.input else bench
    is_unchanged = source is first.bench and seen.case.command.line == bench.case.command.line
    bench = first.bench
    set_up.refuse_if_not_the_toolchains(bench, seen)
    if bench.criterion.wrapper:
        bench.criterion.wrapper.plan(seen)  # It refuses a failure that is no ground for its criterion.
        if bench.oracle.job(seen.case.with_command(wrapper=())).warm and not bench.criterion.job(seen.case).warm:
            seen = replace(seen, notes=(*seen.notes, _ALWAYS_COLD))
    if first.cold and tries == 1:
        seen = replace(seen, notes=(*seen.notes, _FORK_DIFFERS))
    judge = Judge(bench.oracle.plan(seen), bench.criterion, calls, first.cold or tries > 1)
    if beside and is_unchanged:
        set_up.refuse_if_canary_fails(bench, judge, calls.tasks.result(beside))
    elif canary := set_up.canary(bench):
        set_up.refuse_if_canary_fails(bench, judge, calls.run(judge.job(canary), "start"))
    if bench.request.good_python:
        _require_good(bench, judge, bench.request.good_python)
    if tries > 1:
        judge.adopt_rate(calls.tasks.complete(judge.rate_of(bench.case)) or 1 / tries)
    judge.check_steadiness(bench.case, seen.run)
    return Diagnosis(bench, judge, source)


def failing(first: FirstRun, asked: int | None) -> tuple[Observation, int]:
    """A run of the input that fails, and how many it took to see one."""
    bench = first.bench
    repeating = reproduces(
        bench.calls,
        bench.oracle.plain_job(bench.case),
        lambda run: bench.criterion.verdict(run, lambda signature: True),
        seen_within(asked or thresholds.INPUT_TRIES),
        "start",
        math.inf if asked else thresholds.INPUT_TRY_SECONDS,
        first=first.seen.run,
    )
    answer = bench.calls.tasks.complete(repeating)
    signature, run, tries = answer.outcome.signature, answer.outcome.run, len(answer.outcomes)
    assert run
    if provenance := bench.strategy.provenance(bench.case.program):
        logged = failures(provenance.log)
        if not answer.reproduces or (logged and not any(matches(each, signature, "release") for each in logged)):
            how = f"fails in another way ({signature.summary})" if signature else "passes"
            raise DoesNotFail(f"The program taken from the log {how}. {provenance.advice}")
    if answer.reproduces is None and bench.calls.out_of_time:
        raise ReducerError("The budget ran out before the input had failed; raise --budget.")
    if not answer.reproduces:
        raise DoesNotFail(
            f"The input does not fail: in {'1 run' if tries == 1 else f'{tries} runs'} the command ends with "
            f"status {first.seen.run.status} and no such failure. If the failure is flaky, raise --tries."
        )
    return replace(first.seen, run=run, signature=signature), tries


def _unequal_times(bench: Workbench) -> str | None:
    """Someone who compares two sides and finds equal results may well be after their times."""
    request, factor = bench.request, thresholds.NOTABLY_SLOWER
    if bench.is_new and (request.options.against or request.against_python) and not request.options.slower:
        with suppress(ReducerError):
            found = FirstRuns(bench.asked(slower=factor, tolerance=None), unchecked=True).best().seen.signature
            if found and found.kind == "slow":
                return f"The results agree, but the command is {found.message}. To shrink that, add --slower {factor}."
    return None


def _require_good(bench: Workbench, judge: Judge, python: str) -> None:
    def passes(run: Run) -> bool:
        return not (run.timed_out or run.accident or judge.criterion.read(run))

    job = bench.oracle.plain_job if judge.cold or bench.case.command.wrapper else bench.oracle.job
    good = Alternative("on the toolchain that was named as good", lambda case: job(case, python), always=True)
    judge.controls.offer([good], bench.case, passes)
    if not judge.controls.cures_the_input(good.name):
        raise ReducerError("The input fails on the good toolchain too; name a release on which it passes.")
