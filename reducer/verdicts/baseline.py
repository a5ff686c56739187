"""Learns how the input fails, before anything is shrunk."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..contracts import Case, DoesNotFail, Job, Oracle, Printer, ReducerError, Run, Signature, Strategy
from ..signatures.scan import failures
from .calls import Calls
from .criteria import Criterion
from .judge import Judge, Way
from .target import Target

# Fifty runs miss a failure of rate 0.1 once in 200 times. Where runs are dear, there are only as many as fit the time.
TRIES, TRY_SECONDS = 50, 8.0
_SLIPS = ("TypeError", "KeyError", "AttributeError", "NameError", "UnboundLocalError", "IndexError")


@dataclass(frozen=True)
class Baseline:
    case: Case[Any]
    strategy: Strategy
    oracle: Oracle
    criterion: Criterion
    calls: Calls
    threads: ThreadPoolExecutor
    is_new: bool  # The case is an input, and no stored result.
    empty_runs: dict[tuple[str, Way], Future[Run]]  # These runs of an empty program have been started, by its digest.

    def first_run(self, searching: bool, hasty: bool = False) -> tuple[Run, Way]:
        """The input's run, and the quickest way of running that agrees with a cold run.

        `searching` says that the strategy will shrink the case next. A `hasty` run is not checked against a cold one.
        """
        case, oracle, way = self.case, self.oracle, Way()
        usual = job = way.job(oracle, case)
        if not hasty and not case.command.wrapper:
            job = replace(oracle.first_job(case), fixed_addresses=True)
        first = self.threads.submit(self._run, job)
        is_checked = job.warm and not job.warm.faithful and not hasty
        cold = self.threads.submit(self._run, oracle.plain_job(case)) if is_checked else None
        if job.warm and not hasty:  # The other servers import their toolchain meanwhile, each once a core is free.
            prepare = partial(self.calls.prepare, job)
            prepare(max(1, self.calls.executor.width - bool(cold)))
            for each in filter(None, (first, cold)):
                each.add_done_callback(lambda _: prepare())
        if searching:
            self.strategy.prepare(case, oracle)
            if self.calls.executor.width > 1 and not job.warm:  # A warm run of nothing is too quick to gain from this.
                self._empty_run(way)
        run = first.result()
        if cold and not self._alike(run, cold.result()):
            run = cold.result()
            # Being watched can change a failure, and that alone should not cost the fork server.
            way = Way(cold=job == usual or not self._alike(self._run(usual), run))
            job = way.job(oracle, case)
        found = self.criterion.read(run)
        is_unplaced = found and (found.is_bare_signal or (found.is_in_header and not found.frames and run.status > 128))
        if is_unplaced and not self.calls.backtraces:
            self.calls.backtraces = True
            run = again if (again := self._run(job)).status == run.status else run
        if run.accident == "budget":
            raise DoesNotFail(
                "The budget ran out before the input failed; raise --budget, or set --timeout for a hang."
            )
        if run.accident and run.accident != "memory":
            raise ReducerError(f"The input's own run was stopped at the sandbox's limit ({run.accident}).")
        return run, way

    def establish(self, run: Run, way: Way) -> tuple[Judge, Run]:
        """A judge whose target is the input's failure, and the run that showed it."""
        case, oracle, empty = self.case, self.oracle, self._empty_run(way)
        run, tries = self._until_it_fails(run)
        signature = self._expected(run, tries)
        judge = Judge(oracle, self.criterion, self.calls, Target((signature,)), Way(way.cold or tries > 1), case, run)
        self.criterion.begin(case, signature, run)
        oracle.begin(case, signature, run)
        if signature.raised in _SLIPS and self._is_our_driver(signature.origin):
            raise ReducerError(
                f"reducer's own {signature.origin} failed ({signature.summary}), which is no bug of the toolchain; "
                "please report it, and meanwhile give a script of your own after `--`."
            )
        if empty and judge.observe(empty.result()).interesting and not self._crashes_on_anything(signature):
            raise ReducerError(
                f"An empty program fails the same way, so check the command and its flags: {signature.summary}"
            )
        if good := oracle.request.good_python:
            judge.controls.require_good(case, lambda each: judge.way.job(oracle, each, good))
        judge.controls.establish(case, oracle.controls(case, signature), self.threads)
        if tries > 1:
            judge.adopt_rate(judge.rate_of(case) or 1 / tries)
        judge.check_steadiness(case, run)
        return judge, run

    def _run(self, job: Job) -> Run:
        return self.calls.run(job, "start")

    def _empty_run(self, way: Way) -> Future[Run] | None:
        if not (blank := self.strategy.empty(self.case.program)):
            return None
        case = self.case.with_program(blank)
        if (case.digest, way) not in self.empty_runs:
            self.empty_runs[case.digest, way] = self.threads.submit(self._run, way.job(self.oracle, case))
        return self.empty_runs[case.digest, way]

    def _alike(self, run: Run, other_run: Run) -> bool:
        one, other = self.criterion.read(run), self.criterion.read(other_run)
        return one.same_failure(other) if one and other else one is other

    def _crashes_on_anything(self, signature: Signature) -> bool:
        """A tool that can read and print the input is well set up. If it dies on any input, that is a pass's bug."""
        oracle = self.oracle
        return (
            signature.kind == "signal" and isinstance(oracle, Printer) and bool(oracle.reprint(self.case, "readable"))
        )

    def _is_our_driver(self, file: str) -> bool:
        """In a new case every driver is the back end's, as the user's scripts are packed only at the end."""
        return file.startswith("reducer_") or (self.is_new and file in self.case.command.drivers)

    def _until_it_fails(self, run: Run) -> tuple[Run, int]:
        asked, tries, job = self.oracle.request.options.tries, 1, self.oracle.plain_job(self.case)
        until = time.monotonic() + TRY_SECONDS
        while not self.criterion.read(run) and tries < (asked or TRIES) and not self.calls.out_of_time:
            if not asked and time.monotonic() + run.seconds > until:
                break
            count = min(self.calls.executor.width, self.oracle.most_workers() or TRIES, (asked or TRIES) - tries)
            runs = [each for each in self.threads.map(self._run, [job] * count) if not each.accident]
            run, tries = next(filter(self.criterion.read, runs), (runs or [run])[0]), tries + max(len(runs), 1)
        return run, tries

    def _expected(self, run: Run, tries: int) -> Signature:
        signature, provenance = self.criterion.read(run), self.strategy.provenance(self.case.program)
        if provenance:
            logged = failures(provenance.log)
            if not signature or (logged and not any(each.same_bug(signature) for each in logged)):
                how = f"fails in another way ({signature.summary})" if signature else "passes"
                raise DoesNotFail(f"The program taken from the log {how}. {provenance.advice}")
        if not signature:
            raise DoesNotFail(
                f"The input does not fail: in {'1 run' if tries == 1 else f'{tries} runs'} the command ends with "
                f"status {run.status} and no such failure. If the failure is flaky, raise --tries."
            )
        return signature


def is_stored_bug(stored: Signature, found: Signature) -> bool:
    """An earlier release may have named the failure otherwise, so the stored excerpt is read again too."""
    reread = failures(stored.excerpt)[:1] if stored.kind in ("diagnostic", "exception") else []
    # A script's own failed comparison may since have become a difference that the back end measures.
    # Likewise, a tool that failed in a child process may since have been named by its own words.
    is_sharpened = found.kind == "mismatch" or (
        found.raised == "CalledProcessError" and found.raised not in found.cause
    )
    is_renamed = is_sharpened and bool(found.raised) and stored.cause.startswith(found.raised)
    return is_renamed or any(each.same_bug(found) for each in (stored, *reread))


def require_stored(signature: Signature, target: Target) -> None:
    """Work on a bundle goes on only while its reproducer shows the bug that it was stored with."""
    unnamed = signature.is_bare_signal and target.signature.kind == "signal"
    if not unnamed and not any(is_stored_bug(signature, each) for each in target.signatures):
        raise DoesNotFail(f"The bundle's reproducer now fails in another way: {target.signature.summary}")
