"""Shrinks one input of each group, on one executor and within one budget."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from ..bundle.folder import hold
from ..bundle.layout import is_bundle
from ..bundle.report import Report
from ..bundle.script import LOCAL_SETTINGS
from ..contracts import Job, Options, ReducerError, Run
from ..diagnosis.request import Words
from ..diagnosis.stored import STATE, for_a_bundle
from ..progress import Progress
from ..publishing.setting import Setting
from ..sandbox.executor import Cancel, Executor
from .groups import Group

Shrink = Callable[[Setting, str | Path, Words, Options], Report]

MOST_ATTEMPTS = 3  # So many inputs of a group are tried before it is given up.
MOST_ROUNDS, SHORTEST_TURN = 6, 2.0


@dataclass
class Share:
    """An executor as one shrink sees it. A narrower one makes fewer guesses, which other shrinks would wait for."""

    whole: Executor
    width: int

    def run(self, job: Job, cancel: Cancel) -> Run:
        return self.whole.run(job, cancel)

    def prepare(self, job: Job, count: int | None = None) -> None:
        pass

    def close(self) -> None:
        pass


def _size_left(group: Group) -> float:
    """How much a bug is in need of the budget. One with no result yet comes first, and a finished one needs none."""
    report = group.report
    if group.problem or not group.is_unfinished:
        return 0
    return report.after.bytes if report else math.inf


def shrink_all(
    groups: Sequence[Group],
    shrink: Shrink,
    command: Sequence[str],
    options: Options,
    setting: Setting,
    threads: ThreadPoolExecutor,
    done: Callable[[Group], None],
) -> None:
    """In each round every unfinished bug gets its share of the time that is left, the largest result first."""
    executor = setting.executor
    assert executor
    for _ in range(MOST_ROUNDS):
        waiting = sorted(filter(_size_left, groups), key=_size_left, reverse=True)
        lanes, turns = min(len(waiting), executor.width), count(len(waiting), -1)

        def take_turn(group: Group, lanes: int = lanes, turns: "count[int]" = turns) -> None:
            now, behind = time.monotonic(), next(turns)
            if now < setting.deadline and executor:
                seconds = max((setting.deadline - now) / math.ceil(behind / lanes), SHORTEST_TURN)
                share = Share(executor, math.ceil(executor.width / min(lanes, behind)))
                _shrink(
                    group, shrink, command, options, Setting(Progress(), min(now + seconds, setting.deadline), share)
                )
                done(group)

        list(threads.map(take_turn, waiting))


def _copy(bundle: Path, target: Path) -> None:
    report = Report.read(bundle)
    names = (*report.files, *report.drivers, "run.sh", "crash.log", "report.json", STATE, LOCAL_SETTINGS)
    with hold(target) as folder:
        folder.commit({name: bundle / name for name in names if (bundle / name).exists()})


def _shrink(group: Group, shrink: Shrink, command: Sequence[str], options: Options, setting: Setting) -> None:
    assert group.bundle
    for input in group.inputs[:MOST_ATTEMPTS]:
        try:
            if is_bundle(Path(input)) and not group.report:
                _copy(Path(input), group.bundle)
            if group.report:
                shrink(setting, group.bundle, None, for_a_bundle(options))
            else:
                shrink(setting, input, command, replace(options, output=group.bundle))
            group.problem = None
            return
        except ReducerError as error:
            if time.monotonic() >= setting.deadline:
                return
            group.problem = str(error)
