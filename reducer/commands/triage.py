"""`reducer triage`: many failing files -> one bundle for each bug, and an index."""

import itertools
import math
import os
import shutil
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..bundle.folder import Folder, hold
from ..contracts import Options, ReducerError
from ..diagnosis.executors import make_executor
from ..progress import Progress
from ..publishing.pipeline import Words
from ..publishing.setting import Setting
from ..toolchains import installer
from ..triaging import groups as grouping
from ..triaging import index
from ..triaging.groups import Group
from ..triaging.shrinks import MOST_ATTEMPTS, shrink_all
from ..triaging.survey import Sighting, Survey, expand

MARK = ".local/triage.lock"
PASSING, UNREADABLE, NOT_RUN = "Passing", "Cannot be read or run", "Not run within the budget"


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
    with installer.until(deadline), hold(path, MARK) as folder, ExitStack() as stack:
        executor = make_executor(chosen)
        threads = ThreadPoolExecutor(executor.width)
        night = _Night(folder, grouping.read(Path(known)) if known else [], progress)
        stack.callback(night.save)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.enter_context(closing(executor))
        survey = Survey(path / ".local/runs", words, chosen, executor, deadline)
        night.take_in(names, survey, executor.width)
        shrink_all(night.groups, words, chosen, Setting(progress, deadline, executor), threads, night.shrunk)
        night.merge_results()
    bugs = (
        Bug(g.id, g.signature.summary, g.inputs, str(g.bundle) if g.report else None, g.known) for g in night.groups
    )
    return Triage(bugs, night.others, index.headline(night.groups, night.others))


@dataclass
class _Night:
    folder: Folder
    earlier: list[Group]
    progress: Progress
    groups: list[Group] = field(default_factory=list)
    others: dict[str, dict[str, str]] = field(default_factory=lambda: {PASSING: {}, UNREADABLE: {}, NOT_RUN: {}})
    saving: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.groups = grouping.read(self.folder.path)

    def take_in(self, names: Sequence[str], survey: Survey, width: int) -> None:
        """Run each input, and add it to a group. The folder's own groups keep their names and their other inputs."""
        threads = ThreadPoolExecutor(width + 1)  # One thread reads an input while the others wait for their runs.
        try:
            sightings = []
            for number, (name, each) in enumerate(zip(names, threads.map(survey.glance, names), strict=True), 1):
                self.progress.stage(f"{number:,} of {len(names):,} inputs run")
                sightings += [each] if self._belongs_to_a_bug(name, each) and each else []
            found = list(threads.map(lambda group: self._examined(group, survey), grouping.grouped(sightings)))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        given = set(names)
        for group in self.groups:
            group.inputs, group.problem = [name for name in group.inputs if name not in given], None
        for group in filter(None, found):
            self._add(group)
        self.groups = [group for group in self.groups if group.inputs]
        self.progress.note(index.headline(self.groups, self.others))
        self.save()

    def shrunk(self, group: Group) -> None:
        report = group.report
        result = f"{report.before.lines:,} -> {report.after.lines:,} lines, {report.status}" if report else "no result"
        self.progress.note(f"{group.id}: {group.problem or result}")
        self.progress.stage(
            f"{sum(bool(each.result) for each in self.groups)} of {len(self.groups)} bugs have a result"
        )
        self.save()

    def merge_results(self) -> None:
        """Two groups are one bug if their results are equal, or if one's result fails as the other's inputs do."""
        kept: list[Group] = []
        for group in sorted(self.groups, key=lambda each: (not each.known, len((each.result or [b""])[0]) or math.inf)):
            report, result = group.report, group.result
            group.aliases += [report.signature] if report and report.signature not in group.signatures else []
            twin = next((each for each in kept if (result and each.result == result) or _overlap(each, group)), None)
            (twin.absorb if twin else kept.append)(group)
            if twin and group.bundle and not group.known:
                shutil.rmtree(group.bundle, ignore_errors=True)
        self.groups = kept
        for group in kept:
            group.known |= any(each.recurs_as(group) for each in self.earlier)

    def save(self) -> None:
        with self.saving:
            self.groups = sorted(self.groups, key=lambda group: (group.known, -len(group.inputs), group.id))
            page = index.render(self.groups, self.others, self.folder.path).encode(errors="replace")
            if self.groups or any(self.others.values()):
                record = grouping.write(self.folder.path, self.groups)
                self.folder.commit({"index.md": page, grouping.RECORD: record})

    def _belongs_to_a_bug(self, name: str, sighting: Sighting | None) -> bool:
        if not sighting or not sighting.signature:
            title = NOT_RUN if not sighting else UNREADABLE if sighting.problem else PASSING
            self.others[title][name] = (sighting and sighting.problem) or ""
        return bool(sighting and sighting.signature)

    def _examined(self, group: Group, survey: Survey) -> Group | None:
        """The group under its proper signature, less the inputs that turn out to be invalid or wrongly set up."""
        for attempt, name in enumerate(list(group.inputs), 1):
            sighting = survey.examine(name)
            if not sighting or not sighting.problem:
                if sighting and sighting.signature and sighting.signature != group.signature:
                    group.signature, group.aliases = sighting.signature, [group.signature]
                return group
            for each in list(group.inputs) if attempt == MOST_ATTEMPTS else [name]:
                group.inputs.remove(each)
                self._belongs_to_a_bug(each, sighting)
            if not group.inputs:
                break
        return None

    def _add(self, new: Group) -> None:
        group = next((each for each in self.groups if _overlap(each, new)), None)
        if group:
            group.absorb(new)
        else:
            taken = {each.id for each in self.groups}
            names = (new.signature.id + f"-{number}" * (number > 1) for number in itertools.count(1))
            group, new.id = new, next(name for name in names if name not in taken)
            self.groups.append(group)
        old = next((each for each in self.earlier if each.recurs_as(group)), None)
        group.known = bool(old)
        own = self.folder.path / group.id
        group.bundle = old.bundle if old and not own.exists() else own


def _overlap(one: Group, other: Group) -> bool:
    return any(one.has(signature, other.command) for signature in other.signatures)
