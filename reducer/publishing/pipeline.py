"""`reducer shrink`: input -> program -> search -> confirmation -> bundle."""

import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ..bundle.folder import Folder, hold, is_bundle
from ..bundle.publish import publish
from ..bundle.report import Report, share
from ..contracts import Options, ReducerError
from ..diagnosis.diagnose import diagnose
from ..diagnosis.recheck import require_stored
from ..diagnosis.request import make_request, refuse_unused_toolchain
from ..diagnosis.stored import Stored, open_bundle
from ..diagnosis.workbench import Workbench, workbench
from ..publishing import phases
from ..publishing.lower_level import LowerLevel
from ..publishing.recorder import Recorder
from ..publishing.setting import Setting
from ..sandbox import isolation
from ..sandbox.executor import Cancelled
from ..search.session import ShrinkSession
from ..verdicts.judge import Outage
from ..verdicts.repeats import tries_to_see

Words = str | Sequence[str | Path] | None
GRACE = 0.05  # The last steps may overrun the budget by this share. Then all but the confirmation is cut off.


def shrink_in(setting: Setting, input: str | Path, command: Words, options: Options) -> Report:
    source, started = Path(os.path.abspath(input)), time.monotonic()
    if is_bundle(source):
        if options.output and Path(os.path.abspath(options.output)) != source:
            raise ReducerError("A bundle goes on in its own folder; leave out -o, or copy the bundle first.")
        with hold(source) as folder:
            stored = open_bundle(source, options, command)
            return _shrink(stored.workbench(setting.executor), folder, stored, setting, started)
    request = make_request(input, command, options)
    refuse_unused_toolchain(request.words, request)
    output = bundle_for(input, options.output)
    if source.is_relative_to(output):
        raise ReducerError(f"The input lies in {output}, which the result would overwrite; choose another -o.")
    with hold(output) as folder:
        return _shrink(workbench(request, executor=setting.executor), folder, None, setting, started)


def bundle_for(input: str | Path, output: str | Path | None) -> Path:
    source = Path(os.path.abspath(input))
    if is_bundle(source):
        return source
    beside = source.parent if source.is_dir() and Path.cwd().is_relative_to(source) else Path()  # Never in the input.
    return Path(os.path.abspath(output or beside / f"{source.stem}.reduced"))


def _shrink(
    opening: AbstractContextManager[Workbench], folder: Folder, stored: Stored | None, setting: Setting, started: float
) -> Report:
    progress, deadline = setting.progress, setting.deadline
    with opening as bench, setting.cancel.through(bench.calls.ended.request):
        options, finished = bench.request.options, bool(stored and stored.is_finished)
        bench.calls.deadline = max(deadline + GRACE * (deadline - started), time.monotonic() + 1)
        if isolation.choose(options.sandbox) == "none" and options.sandbox == "auto":
            progress.note("Neither bubblewrap nor Landlock works here: candidates can write files and use the network.")
        progress.status("first run", bench.case.program.stats, 0)
        progress.follow(bench.calls.activity, None)
        diagnosis = diagnose(bench)
        bench, judge = diagnosis.bench, diagnosis.judge
        session = ShrinkSession(judge, deadline, progress, bench.reread)
        progress.follow(bench.calls.activity, lambda: session.best.program)
        if stored:
            require_stored(stored.report, judge.target)
        for note in judge.plan.first.notes:
            session.note(note)
        progress.note(f"The failure: {session.signature.summary}")
        if (rate := judge.target.rate) < 1:
            progress.note(
                f"It shows in {share(rate)} of runs, so a candidate takes about {tries_to_see(judge.target)} runs."
            )
        elif judge.cold:
            session.note("A forked run does not fail as a fresh one does, so each candidate starts the toolchain anew.")
        recorder = Recorder(folder, bench, session, stored, started, progress)
        lower = LowerLevel(_shrink, bench, session, folder.path, setting)
        try:
            try:
                phases.search(bench, session, finished, lower)
                report = phases.finish(bench, session, recorder)
            except (KeyboardInterrupt, Outage, Cancelled):
                folder.recover()
                publish(folder, recorder.save("interrupted"), session.best.program)
                raise
            report = publish(folder, report, session.best.program)
            whole = lower.finish(report)
        finally:
            bench.calls.ended.request()
            lower.stop()
        return report if whole is report else publish(folder, whole, session.best.program)
