"""`reducer triage`: many failing files -> one bundle for each bug, and an index."""

import math
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import thresholds
from ..bundle.folder import hold
from ..bundle.layout import TRIAGE_MARK
from ..contracts import Options, ReducerError
from ..diagnosis.executors import make_executor
from ..diagnosis.request import Words
from ..progress import Progress
from ..publishing.setting import Setting
from ..toolchains import installer
from ..triaging import groups as grouping
from ..triaging import index
from ..triaging.night import NOT_RUN, PASSING, UNREADABLE, Night
from ..triaging.shrinks import shrink_all
from ..triaging.survey import Survey, expand
from .shrink import shrink_in


@dataclass(frozen=True)
class Bug:
    id: str
    summary: str
    inputs: list[str]
    bundle: str | None  # That of an earlier run for a known bug, and None where no input could be shrunk.
    known: bool


class Triage(list[Bug]):
    """The bugs, the new and the frequent ones first. The attributes hold the inputs that belong to none."""

    def __init__(self, bugs: Iterable[Bug], others: dict[str, dict[str, str]], headline: str) -> None:
        super().__init__(bugs)
        self.passing, self.unreadable, self.not_run = list(others[PASSING]), others[UNREADABLE], list(others[NOT_RUN])
        self.headline = headline


def triage(
    inputs: str | Path | Iterable[str | Path],
    command: Words = None,
    *,
    output: str | Path,
    known: str | Path | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Triage:
    """Group the inputs by bug, and shrink one input of each. Called again with the same `output`, it goes on."""
    chosen, path, progress = Options(**options), Path(os.path.abspath(output)), progress or Progress()
    deadline = time.monotonic() + (chosen.budget or math.inf)
    words = [command] if isinstance(command, str) else [str(word) for word in command or ()]
    names = list(dict.fromkeys(expand([inputs] if isinstance(inputs, str | Path) else inputs, path)))
    if known and not os.path.isdir(known):
        raise ReducerError(f"--known takes the folder of an earlier triage, and {known} is none.")
    if not names:
        raise ReducerError("The inputs hold no file.")
    with installer.until(deadline, progress), hold(path, progress, TRIAGE_MARK) as folder, ExitStack() as stack:
        executor = make_executor(chosen)
        threads = ThreadPoolExecutor(executor.width)
        night = Night(folder, grouping.read(Path(known)) if known else [], progress)
        stack.callback(night.save)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.enter_context(closing(executor))
        survey, setting = Survey(folder, words, chosen, executor, deadline), Setting(progress, deadline, executor)
        # The bugs that show at once get the budget first. Then the inputs that passed are run again.
        for tries in (1, chosen.tries or thresholds.TRIAGE_TRIES):
            night.take_in(names, survey, tries, executor.width)
            shrink_all(night.groups, shrink_in, words, chosen, setting, threads, night.shrunk)
            names = list(night.others[PASSING])
        night.merge_results()
    bugs = (
        Bug(g.id, g.signature.summary, g.inputs, str(g.bundle) if g.report else None, g.known) for g in night.groups
    )
    return Triage(bugs, night.others, index.headline(night.groups, night.others))
