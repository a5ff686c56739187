"""`reducer shrink`: input -> program -> search -> confirmation -> bundle."""

import math
import os
import time
from pathlib import Path
from typing import Any

from ..bundle.folder import is_bundle
from ..bundle.report import Report
from ..contracts import Options, ReducerError
from ..progress import Progress
from ..publishing.pipeline import Words, shrink_in
from ..publishing.setting import Setting
from ..toolchains import installer


def shrink(input: str | Path, command: Words = None, *, progress: Progress | None = None, **options: Any) -> Report:
    """Shrink `input`, or go on with a bundle. `options` are the fields of `reducer.contracts.Options`.

    `oracle` may be a callable. It gets a candidate's path in a subprocess, and shows the failure by raising, by
    crashing, or by returning a true value.
    """
    chosen, source = Options(**options), Path(os.path.abspath(input))
    setting = Setting(progress or Progress(), time.monotonic() + (chosen.budget or math.inf))
    try:
        with installer.until(setting.deadline):
            return shrink_in(setting, input, command, chosen)
    except ReducerError as error:
        if source.is_dir() and not is_bundle(source):
            error.args = (f"{error} If the folder holds one crash in each file, use `reducer triage`.",)
        raise
