"""Learns how the input fails, before anything is shrunk."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from ..contracts import Case, DoesNotFail, Job, Oracle, ReducerError, Run, Signature, Strategy
from ..signatures.scan import failures
from .calls import Calls
from .criteria import Criterion
from .judge import Judge, Way
from .target import Target

RETRIES, RETRY_SECONDS = 20, 3.0  # Twenty runs miss a failure of rate 0.3 once in a thousand times.
_BREACHES = {"memory": "more memory than --memory allows", "processes": "too many processes"}


def first_run(
    case: Case[Any],
    strategy: Strategy,
    oracle: Oracle,
    criterion: Criterion,
    calls: Calls,
    threads: ThreadPoolExecutor,
    limit: float,
    searching: bool,
) -> tuple[Run, Way]:
    """The input's run, and the quickest way of running that agrees with a cold run.

    `limit` is what the budget leaves for one run. `searching` says that the strategy will shrink the case next.
    """

    def run(job: Job) -> Run:
        return calls.run(replace(job, timeout=min(limit, calls.timeout)), "start")

    way = Way()
    quick = way.job(oracle, case) if case.command.wrapper else replace(oracle.first_job(case), fixed_addresses=True)
    first = threads.submit(run, quick)
    cold = threads.submit(run, oracle.plain_job(case)) if quick.warm and not quick.warm.faithful else None
    if quick.warm and not quick.gpu:  # The servers import their toolchain while the input has its first run.
        calls.prepare(quick)
    if searching:
        strategy.prepare(case, oracle)
    failing = first.result()
    if cold and not _alike(criterion.read(failing), criterion.read(cold.result())):
        failing, way = cold.result(), Way(cold=True)
    if (found := criterion.read(failing)) and found.is_bare_signal:
        calls.backtraces = True
        again = run(oracle.plain_job(case) if way.cold else quick)
        failing = again if again.status == failing.status else failing
    if failing.timed_out and limit < calls.timeout:
        raise DoesNotFail("The budget ran out before the input failed; raise --budget, or set --timeout for a hang.")
    if failing.accident:
        what = _BREACHES.get(failing.accident, f"the sandbox's limit ({failing.accident})")
        raise ReducerError(f"The input's own run was stopped: it needs {what}.")
    return failing, way


def establish(
    case: Case[Any],
    strategy: Strategy,
    oracle: Oracle,
    criterion: Criterion,
    calls: Calls,
    threads: ThreadPoolExecutor,
    failing: Run,
    way: Way,
) -> tuple[Judge, Run]:
    """A judge whose target is the input's failure, and the run that showed it."""
    plain, blank = oracle.plain_job(case), strategy.empty(case.program)
    empty = threads.submit(calls.run, way.job(oracle, case.with_program(blank)), "start") if blank else None
    signature, missed, until = criterion.read(failing), 0, time.monotonic() + RETRY_SECONDS
    while not signature and missed < RETRIES and time.monotonic() + failing.seconds < until:
        missed, way = missed + 1, Way(cold=True)
        failing = calls.run(plain, "start")
        signature = criterion.read(failing)
    signature = _expected(signature, case, strategy, failing)
    judge = Judge(oracle, criterion, calls, threads, Target((signature,)), way, failing)
    oracle.begin(case, signature, failing)
    if empty and judge.observe(empty.result()).interesting:
        raise ReducerError(
            f"An empty program fails the same way, so check the command and its flags: {signature.summary}"
        )
    if good := oracle.request.good_python:
        judge.controls.require_good(case, lambda each: judge.way.job(oracle, each, good))
    if not case.command.wrapper:
        judge.controls.establish(case, oracle.controls(case, signature), threads)
    if missed:
        judge.adopt_rate(judge.rate_of(case))
    judge.check_steadiness(case, failing)
    return judge, failing


def is_stored_bug(stored: Signature, found: Signature) -> bool:
    """An earlier release may have named the failure otherwise, so the stored excerpt is read again too."""
    reread = failures(stored.excerpt)[:1] if stored.kind in ("diagnostic", "exception") else []
    return any(each.same_bug(found) for each in (stored, *reread))


def require_stored(signature: Signature, target: Target) -> None:
    """Work on a bundle goes on only while its reproducer shows the bug that it was stored with."""
    unnamed = signature.is_bare_signal and target.signature.kind == "signal"
    if not unnamed and not any(is_stored_bug(signature, each) for each in target.signatures):
        raise DoesNotFail(f"The bundle's reproducer now fails in another way: {target.signature.summary}")


def _alike(one: Signature | None, other: Signature | None) -> bool:
    return one.same_failure(other) if one and other else one is other


def _expected(signature: Signature | None, case: Case[Any], strategy: Strategy, run: Run) -> Signature:
    provenance = strategy.provenance(case.program)
    if provenance:
        logged = failures(provenance.log)
        if not signature or (logged and not any(each.same_bug(signature) for each in logged)):
            how = f"fails in another way ({signature.summary})" if signature else "passes"
            raise DoesNotFail(f"The program taken from the log {how}. {provenance.advice}")
    if not signature:
        raise DoesNotFail(f"The input does not fail: the command ends with status {run.status} and no such failure.")
    return signature
