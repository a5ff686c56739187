"""`reducer shrink`: input -> program -> search -> confirmation -> bundle."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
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
from ..search.history import Accepted
from ..search.session import ShrinkSession
from ..toolchains import pins
from ..verdicts import baseline
from ..verdicts.flaky import tries_to_see
from .confirm import confirm
from .recorder import Recorder
from .request import make_request
from .stored import Stored, open_bundle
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
            return _shrink(stored.workbench(), folder, stored, started, progress)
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
    stored: Stored | None,
    started: float,
    progress: Progress,
) -> Report:
    with opening as bench:
        options, finished = bench.request.options, bool(stored and stored.is_finished)
        deadline = started + (options.budget or math.inf)
        if isolation.choose(options.sandbox) == "none" and options.sandbox == "auto":
            progress.note("Neither bubblewrap nor Landlock works here: candidates can write files and use the network.")
        progress.status("first run", bench.case.program.stats, 0)
        judge, first = bench.establish(max(deadline - started, 1), searching=not finished)
        session = ShrinkSession(judge, bench.threads, Accepted(bench.case, first), deadline, progress, bench.reread)
        if stored:
            baseline.require_stored(stored.report.signature, judge.target)
        for note in bench.notes:
            session.note(note)
        progress.note(f"The failure: {session.signature.summary}")
        if (rate := judge.target.rate) < 1:
            progress.note(f"It shows in {share(rate)} of runs, so a candidate takes about {tries_to_see(rate)} runs.")
        elif judge.way.cold:
            session.note("A forked run does not fail as a fresh one does, so each candidate starts the toolchain anew.")
        recorder = Recorder(folder, bench, session, stored.report if stored else None, started)
        try:
            _search(bench, session, finished)
            report = _finish(bench, session, recorder)
        except KeyboardInterrupt:
            folder.recover()
            publish(folder, recorder.save("interrupted"), session.best.program)
            raise
        report = publish(folder, report, session.best.program)
        if not options.keep_command and time.monotonic() < deadline:
            report = publish(folder, _go_down(bench, session, report, deadline, progress), session.best.program)
        return report


def _search(bench: Workbench, session: ShrinkSession, finished: bool) -> None:
    """Shrink until the result is confirmed. Where it is not, go on without shortcuts from the latest case that is."""
    judge = session.judge
    while True:
        if not finished:
            _apply_strategy(bench, session)
        session.at_work("confirmation")
        run, misses = confirm(session.best, judge)
        if misses and judge.target.rate == 1 and session.signature.kind != "hang" and session.seconds_left() > 0:
            rate = judge.rate_of(session.best)
            if 0 < rate < 1:
                session.note(f"The failure shows in only {share(rate)} of runs; searching again with repeats.")
                judge.adopt_rate(rate)
                session.restart()
                finished = False
                continue
        if run:
            session.run = run
            return
        if judge.way.cold and session.best.digest == bench.case.digest:
            raise DoesNotFail("The input does not fail through run.sh, though it did in the search; see crash.log.")
        session.note("The result does not fail in a cold run, so the search went back to the latest case that does.")
        finished = judge.way.cold  # A search without shortcuts would only take the same false step again.
        session.complete &= not finished
        judge.go_cold()
        session.go_back(lambda case: confirm(case, judge)[0] is not None)


def _apply_strategy(bench: Workbench, session: ShrinkSession) -> None:
    session.shrink_with(bench.strategy)
    private = portable.scrubbed(session.best, bench.load)
    if private and not session.attempt("private names", private):
        session.note("The reproducer needs a private path or name to fail; read it before you share it.")
    packed = portable.with_drivers_packed(session.best)
    if packed and not session.attempt("drivers", packed):
        session.note("run.sh needs files outside the bundle; they do not work when copied into it.")
    for name, fault in session.faults.items():
        session.note(f"The pass {name!r} was switched off by a fault of reducer's own ({fault}).")


def _finish(bench: Workbench, session: ShrinkSession, recorder: Recorder) -> Report:
    case, judge = session.best, session.judge
    session.at_work("report")
    measurable = judge.target.rate < 1 and session.seconds_left() > 0
    rate = judge.rate_of(case) if measurable else judge.target.rate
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
        facts=list(findings.facts),
        rate_after=rate or judge.target.rate,
        environment=found,
    )


def _go_down(bench: Workbench, session: ShrinkSession, report: Report, deadline: float, progress: Progress) -> Report:
    """Shrink the same crash one level down, into `ir/`. Its calls and time count as this bundle's too."""
    started, before, path = time.monotonic(), bench.calls.total, report.bundle / "ir"
    left, given = deadline - started, bench.request.options
    shared = {name: getattr(given, name) for name in ("jobs", "timeout", "memory", "ray", "sandbox", "writable")}
    options = Options(python=bench.request.python, budget=max(left, 1) if left < math.inf else None, **shared)
    calls, notes = 0, []
    try:
        if (path / "report.json").exists():
            stored = open_bundle(path, options)
            if stored.is_finished and not (path / "ir").exists():
                return report
            opening, calls = stored.workbench(), -stored.report.calls
        elif lowered := bench.oracle.lower(session.best):
            source = bench.scratch / lowered.name
            source.write_bytes(lowered.data)
            request = make_request(source, lowered.words, replace(options, **lowered.options))
            stored, opening = None, workbench(request, extra_env=lowered.env)
        else:
            return report
        progress.note("Shrinking the same crash as compiler IR, into ir/.")
        with hold(path) as folder:
            calls += _shrink(opening, folder, stored, started, progress).calls
    except ReducerError as error:
        calls, notes = 0, [f"There is no ir/: {error}"]
    calls += bench.calls.total - before
    return replace(
        report,
        calls=report.calls + calls,
        seconds=round(report.seconds + time.monotonic() - started, 2),
        passes=[*report.passes, PassRecord("ir/", calls, 0)],
        notes=report.notes + notes,
    )
