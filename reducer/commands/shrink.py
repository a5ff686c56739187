"""`reducer shrink`: input -> program -> search -> confirmation -> bundle."""

import math
import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..bundle import portable
from ..bundle.folder import Folder, hold, is_bundle
from ..bundle.publish import publish
from ..bundle.report import PassRecord, Report, share
from ..contracts import DoesNotFail, Options, ReducerError
from ..progress import Progress
from ..sandbox import isolation
from ..search.session import ShrinkSession
from ..toolchains import pins
from ..verdicts import baseline
from ..verdicts.flaky import tries_to_see
from ..verdicts.judge import Outcome
from .confirm import confirm
from .recorder import Recorder
from .request import make_request
from .stored import open_bundle
from .workbench import Workbench, workbench

Words = str | Sequence[str | Path] | None


def shrink(input: str | Path, command: Words = None, *, progress: Progress | None = None, **options: Any) -> Report:
    """Shrink `input`, or go on with a bundle. `options` are the fields of `reducer.contracts.Options`.

    `oracle` may be a callable. It gets a candidate's path in a subprocess, and shows the failure by raising, by
    crashing, or by returning a true value.
    """
    started, chosen, progress = time.monotonic(), Options(**options), progress or Progress()
    source = Path(os.path.abspath(input))
    if is_bundle(source):
        if chosen.output and Path(os.path.abspath(chosen.output)) != source:
            raise ReducerError("A bundle goes on in its own folder; leave out -o, or copy the bundle first.")
        with hold(source) as folder:
            stored = open_bundle(source, chosen, command)
            return _shrink(stored.workbench(), folder, stored.report, started, progress)
    request = make_request(input, command, chosen)
    output = bundle_for(input, chosen.output)
    if source.is_relative_to(output):
        raise ReducerError(f"The input lies in {output}, which the result would overwrite; choose another -o.")
    with hold(output) as folder:
        return _shrink(workbench(request), folder, None, started, progress)


def bundle_for(input: str | Path, output: str | Path | None) -> Path:
    source = Path(os.path.abspath(input))
    if is_bundle(source):
        return source
    beside = source.parent if source.is_dir() and Path.cwd().is_relative_to(source) else Path()  # never in the input
    return Path(os.path.abspath(output or beside / f"{source.stem}.reduced"))


def _shrink(
    opening: AbstractContextManager[Workbench],
    folder: Folder,
    earlier: Report | None,
    started: float,
    progress: Progress,
) -> Report:
    with opening as bench:
        options = bench.request.options
        deadline = started + (options.budget or math.inf)
        if isolation.choose(options.sandbox) == "none" and options.sandbox == "auto":
            progress.note("Neither bubblewrap nor Landlock works here: candidates can write files and use the network.")
        progress.status("first run", bench.case.program.stats, 0)
        limit, finished = max(deadline - started, 1), bool(earlier and earlier.status == "minimal")
        first = baseline.establish(bench.case, bench.strategy, bench.judge, bench.threads, limit, not finished)
        session = ShrinkSession(bench, first, deadline, progress)
        if earlier:
            baseline.require_stored(earlier.signature, bench.judge)
        progress.note(f"The failure: {session.signature.summary}")
        if bench.judge.plain and bench.judge.rate == 1:
            session.note("A forked run does not fail as a fresh one does, so each candidate starts the toolchain anew.")
        if bench.judge.rate < 1:
            rate = bench.judge.rate
            progress.note(f"It shows in {share(rate)} of runs, so a candidate takes about {tries_to_see(rate)} runs.")
        recorder = Recorder(folder, bench, session, earlier, started)
        try:
            _search(bench, session, finished)
            report = _finish(bench, session, recorder)
        except KeyboardInterrupt:
            folder.recover()
            publish(folder, recorder.save("interrupted"), session.best.program)
            raise
        report = publish(folder, report, session.best.program)
        if not options.keep_command and time.monotonic() < deadline:
            report = _go_down(bench, session, report, deadline, progress)
            report = publish(folder, report, session.best.program)
        return report


def _search(bench: Workbench, session: ShrinkSession, finished: bool) -> None:
    """Shrink until the result is confirmed. Shortcuts that prove wrong are given up, and the search is made again."""
    judge, first = bench.judge, Outcome("same", session.signature, session.run)
    while True:
        if not finished:
            _apply_strategy(bench, session)
        session.at_work("confirmation")
        run, misses = confirm(session.best, judge)
        if misses and judge.rate == 1 and session.signature.kind != "hang" and session.seconds_left() > 0:
            rate = baseline.rate_of(session.best, judge, bench.threads)
            if 0 < rate < 1:
                session.note(f"The failure shows in only {share(rate)} of runs; searching again with repeats.")
                judge.rate, finished = rate, False
                judge.cache.clear()
                continue
        if run:
            session.run = run
            return
        if judge.plain:
            raise DoesNotFail("The result does not fail through run.sh, though it did in the search; see crash.log.")
        session.note("The result does not fail in a cold run; searching again without shortcuts.")
        judge.plain, finished = True, False
        judge.cache.clear()
        session.accept("start", bench.case, first)


def _apply_strategy(bench: Workbench, session: ShrinkSession) -> None:
    bench.strategy.shrink(session)
    private = portable.scrubbed(session.best, bench.strategy, bench.request)
    if private and not session.attempt("private names", private):
        session.note("The reproducer needs a private path or name to fail; read it before you share it.")
    packed = portable.with_drivers_packed(session.best)
    if packed and not session.attempt("drivers", packed):
        session.note("run.sh needs files outside the bundle; they do not work when copied into it.")
    for name, fault in session.faults.items():
        session.note(f"The pass {name!r} was switched off by a fault of reducer's own ({fault}).")


def _finish(bench: Workbench, session: ShrinkSession, recorder: Recorder) -> Report:
    case, judge = session.best, bench.judge
    session.at_work("report")
    measurable = judge.rate < 1 and session.seconds_left() > 0
    rate = baseline.rate_of(case, judge, bench.threads) if measurable else judge.rate
    findings = bench.oracle.findings(case, session.signature)
    for note in findings.notes:
        session.note(note)
    tools = list(findings.versions)
    found = pins.describe(session.run, case.command, bench.request.python, tools, bench.calls.run)
    requirements = "".join(f"{package.pin}\n" for package in found.packages)
    return recorder.save(
        "minimal" if session.complete else "budget",
        {**bench.strategy.companions(case), "requirements.txt": requirements.encode()},
        input_valid=findings.input_valid,
        user_fault=findings.user_fault,
        rate_after=rate or judge.rate,
        environment=found,
    )


def _go_down(bench: Workbench, session: ShrinkSession, report: Report, deadline: float, progress: Progress) -> Report:
    """Shrink the same crash as compiler IR, into `ir/`. Its calls and time count as this bundle's too."""
    started, before = time.monotonic(), bench.calls.total
    with suppress(ReducerError):
        if Report.read(report.bundle / "ir").status == "minimal":
            return report
    lowered = bench.oracle.lower(session.best)
    if not lowered:
        return report
    progress.note("Shrinking the same crash as compiler IR, into ir/.")
    left = deadline - time.monotonic()
    options = replace(bench.request.options, oracle=None, settings={}, match=None, good_with=(), good_python=None)
    options = replace(options, budget=max(left, 1) if left < math.inf else None, **lowered.options)
    calls, notes = bench.calls.total - before, []
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, lowered.name)
        source.write_bytes(lowered.data)
        request = make_request(source, None, replace(options, python=bench.request.python, with_=()))
        try:
            with hold(report.bundle / "ir") as folder:
                calls += _shrink(workbench(request, extra_env=lowered.env), folder, None, started, progress).calls
        except ReducerError as error:
            notes = [f"There is no ir/: {error}"]
    return replace(
        report,
        calls=report.calls + calls,
        seconds=round(report.seconds + time.monotonic() - started, 2),
        passes=[*report.passes, PassRecord("ir/", calls, 0)],
        notes=report.notes + notes,
    )
