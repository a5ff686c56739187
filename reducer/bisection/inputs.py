"""Makes the bundle for a bisection that is given an input, within the budget that the two share."""

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..bundle.folder import hold
from ..bundle.layout import LOCAL, bundle_for
from ..bundle.report import Report
from ..contracts import Options
from ..contracts.case import digest
from ..diagnosis.request import Words
from ..progress import Progress
from ..publishing.setting import Setting
from ..toolchains import environments, installer, tools
from .commits import Checkout

SHRINK_SHARE = 0.5  # The shrink gets this share of what installing and building have left of the budget.
Shrink = Callable[[Setting, str | Path, Words, Options], Report]


def shrink_first(shrink: Shrink, input: str | Path, command: Words, options: Options, progress: Progress) -> Report:
    deadline = time.monotonic() + (options.budget or math.inf)
    with installer.until(deadline, progress):
        for requirements in filter(None, (options.with_, options.good_with, options.against_with)):
            environments.interpreter(options.python if requirements is options.with_ else None, requirements)
        now = time.monotonic()
        return shrink(Setting(progress, now + SHRINK_SHARE * (deadline - now)), input, command, options)


def bundle_of(
    shrink: Shrink,
    input: str | Path,
    command: Sequence[str],
    options: Options,
    progress: Progress,
    commits: Checkout | None,
    new: str | None,
) -> Path:
    """The same request again finds its bundle, and with it the answers so far."""
    bundle, newest = bundle_for(input, options.output), commits and commits.resolve(new or "HEAD")
    state = tools.fingerprint(environments.interpreter(options.python), [*command, os.fspath(input)], options.writable)
    mark = f"{LOCAL}/bisect/of-{digest({}, (state, list(command), newest, replace(options, budget=None)))[:12]}"
    if (bundle / mark).exists():
        return bundle
    started = time.monotonic()
    if commits and newest and command and "/" in command[0] and not os.path.exists(command[0]):
        with installer.until(started + (options.budget or math.inf), progress):
            commits.toolchain(newest)
        command = [str(commits.folder / command[0]), *command[1:]]
    shrink_first(shrink, input, command, what_is_left(options, started), progress)
    with hold(bundle) as folder:
        folder.commit({mark: b""})
    return bundle


def what_is_left(options: Options, started: float) -> Options:
    """A budget of nothing would mean none at all."""
    return replace(options, budget=options.budget and max(options.budget - (time.monotonic() - started), 1e-3))
