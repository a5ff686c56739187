"""Learns how the input fails, before anything is shrunk."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from ..contracts import Case, DoesNotFail, Job, ReducerError, Run, Signature, Strategy
from ..signatures.scan import failures
from .judge import Judge

RETRIES, RETRY_SECONDS = 20, 3.0  # 20 runs miss a failure of rate 0.3 once in a thousand times
CHEAP_SECONDS, LONG_SEARCH = 0.15, 60
RATE_SAMPLES = 30  # runs in a batch
RATE_HITS = 8  # from fewer, the estimate is easily twice the truth, and good candidates are then refused as too rare
MOST_SAMPLES, RATE_SECONDS = 900, 30
_BREACHES = {"memory": "more memory than --memory allows", "processes": "too many processes"}


def establish(
    case: Case[Any], strategy: Strategy, judge: Judge, threads: ThreadPoolExecutor, limit: float, searching: bool
) -> Run:
    """Set the judge's target and rate, and return the failing run. `limit` is what the budget leaves for one run.

    `searching` says that the strategy will shrink the case next.
    """

    def run(job: Job) -> Run:
        return judge.calls.run(replace(job, timeout=min(limit, judge.calls.timeout)), "start")

    quick, plain, blank = judge.job(case), judge.oracle.plain_job(case), strategy.empty(case.program)
    first = threads.submit(run, quick)
    cold = threads.submit(run, plain) if quick.warm and not quick.warm.faithful else None
    empty = threads.submit(run, judge.job(case.with_program(blank))) if blank else None
    if quick.warm and not quick.gpu:  # the servers import their toolchain while the input has its first run
        judge.calls.prepare(quick)
    if searching:
        strategy.prepare(case, judge.oracle)
    failing = first.result()
    if cold and not _alike(judge.read(failing), judge.read(cold.result())):
        failing, judge.plain = cold.result(), True
    if failing.timed_out and limit < judge.calls.timeout:
        raise DoesNotFail("The budget ran out before the input failed; raise --budget, or set --timeout for a hang.")
    if failing.accident:
        what = _BREACHES.get(failing.accident, f"the sandbox's limit ({failing.accident})")
        raise ReducerError(f"The input's own run was stopped: it needs {what}.")

    signature, missed, started = judge.read(failing), 0, time.monotonic()
    while (
        not signature and missed < RETRIES and time.monotonic() - started + bool(cold) * failing.seconds < RETRY_SECONDS
    ):
        missed, judge.plain = missed + 1, True
        failing = run(plain)
        signature = judge.read(failing)
    signature = _expected(signature, case, strategy, failing)
    judge.targets = [signature]
    judge.observe(failing, same=True)
    judge.oracle.begin(case, signature, failing)
    if empty and judge.verdict(empty.result()).same:
        raise ReducerError(
            f"An empty program fails the same way, so check the command and its flags: {signature.summary}"
        )
    if empty:
        judge.observe(empty.result(), same=False)
    if not judge.is_good(case, "start"):
        raise ReducerError("The input fails on the good toolchain too; name a release on which it passes.")
    if missed:
        _measure_rate(case, judge, threads)
    check_steadiness(case, failing, judge, threads)
    return failing


def require_stored(signature: Signature, judge: Judge) -> None:
    """Work on a bundle goes on only while its reproducer shows the bug that it was stored with."""
    if not any(target.same_bug(signature) for target in judge.targets):
        raise DoesNotFail(f"The bundle's reproducer now fails in another way: {judge.targets[0].summary}")


def check_steadiness(case: Case[Any], run: Run, judge: Judge, threads: ThreadPoolExecutor) -> None:
    """Once a search: as soon as a run is cheap, or the search so long that two more runs do not matter."""
    due = run.seconds < CHEAP_SECONDS or judge.calls.total > LONG_SEARCH
    if due and not judge.sampled and not run.timed_out:
        judge.sampled = True
        if _sample(case, judge, threads, 2) < 2:
            _measure_rate(case, judge, threads)


def _measure_rate(case: Case[Any], judge: Judge, threads: ThreadPoolExecutor) -> None:
    judge.sampled, judge.rate = True, rate_of(case, judge, threads) or 1 / MOST_SAMPLES
    for digest, outcome in list(judge.cache.items()):  # one run was not enough to refuse these
        if not outcome.same:
            del judge.cache[digest]


def rate_of(case: Case[Any], judge: Judge, threads: ThreadPoolExecutor) -> float:
    """A rare failure is sampled for longer, while time allows."""
    hits, runs, started = 0, 0, time.monotonic()
    while hits < RATE_HITS and runs < MOST_SAMPLES and time.monotonic() - started < RATE_SECONDS:
        hits, runs = hits + _sample(case, judge, threads, RATE_SAMPLES), runs + RATE_SAMPLES
    return hits / runs


def _sample(case: Case[Any], judge: Judge, threads: ThreadPoolExecutor, count: int) -> int:
    """How many runs fail alike. One input that dies of a bad pointer in several places has one bug."""
    job = judge.job(case)
    runs = list(threads.map(lambda _: judge.calls.run(job, "sampling"), range(count)))
    for run in runs:
        outcome = judge.verdict(run)
        if outcome.signature and not outcome.same and outcome.signature.kind == judge.targets[0].kind == "signal":
            judge.targets.append(outcome.signature)
    return sum(judge.verdict(run).same for run in runs)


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
