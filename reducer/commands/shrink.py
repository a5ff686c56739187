"""`reducer shrink`: input or recording -> diagnose -> plan -> search -> confirm -> publish."""

import math
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from ..bundle.folder import Folder, hold
from ..bundle.layout import bundle_for, is_bundle
from ..bundle.publish import publish
from ..bundle.report import Report
from ..confirmation.loop import search_and_confirm
from ..contracts import Options, ReducerError
from ..diagnosis.diagnose import Diagnosis, diagnose
from ..diagnosis.request import Words, make_request, refuse_unused_toolchain
from ..diagnosis.stored import Stored, open_bundle
from ..diagnosis.workbench import Workbench, workbench
from ..progress import Progress
from ..publishing.finish import finish
from ..publishing.lower_level import LowerLevel
from ..publishing.recorder import Recorder
from ..publishing.setting import Setting
from ..recording.bundles import is_recording, shrink_recording
from ..toolchains import installer


def shrink(input: str | Path, command: Words = None, *, progress: Progress | None = None, **options: Any) -> Report:
    """Shrink `input`, or go on with a bundle. `options` are the fields of `reducer.contracts.Options`.

    `oracle` may be a callable. It gets a candidate's path in a subprocess, and shows the failure by raising, by
    crashing, or by returning a true value.
    """
    chosen = Options(**options)
    setting = Setting(progress or Progress(), time.monotonic() + (chosen.budget or math.inf))
    try:
        with installer.until(setting.deadline, setting.progress):
            return shrink_in(setting, input, command, chosen)
    except ReducerError as error:
        if os.path.isdir(input) and not is_bundle(Path(input)):
            error.args = (f"{error} If the folder holds one crash in each file, use `reducer triage`.",)
        raise


def shrink_in(setting: Setting, input: str | Path, command: Words, options: Options) -> Report:
    """The same, within a deadline and on workers that other shrinks may share."""
    bundle = bundle_for(input, options.output)
    if is_bundle(Path(input)):
        with hold(bundle, setting.progress) as folder:
            if is_recording(bundle):
                if command:
                    raise ReducerError("A recording has its own command; name its toolchain with --python or --with.")
                return shrink_recording(
                    folder, options, lambda opening, accept: pipeline(opening, folder, None, setting, accept)
                )
            stored = open_bundle(bundle, options, command)
            return pipeline(stored.workbench(setting.executor), folder, stored, setting)
    request = make_request(input, command, options)
    refuse_unused_toolchain(request.words, request)
    with hold(bundle, setting.progress) as folder:
        return pipeline(workbench(request, executor=setting.executor), folder, None, setting)


def pipeline(
    opening: AbstractContextManager[Workbench],
    folder: Folder,
    stored: Stored | None,
    setting: Setting,
    accept: Callable[[Diagnosis], None] = lambda diagnosis: None,
) -> Report:
    with opening as bench, setting.running(bench):
        accept(diagnosis := diagnose(bench))
        bench, session = diagnosis.bench, setting.session(diagnosis, stored)
        recorder = Recorder(folder, diagnosis, session, stored, setting)
        with closing(LowerLevel(pipeline, bench, session, folder, setting)) as lower:
            with recorder.publishing_if_interrupted():
                search_and_confirm(
                    bench, session, recorder.needs, bool(stored and stored.is_finished), lower.start_early
                )
                report = finish(bench, session, recorder)
            report = publish(folder, report, session.best.program)
            whole = lower.finish(report)
        return report if whole is report else publish(folder, whole, session.best.program)
