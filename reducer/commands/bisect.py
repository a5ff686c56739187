"""`reducer bisect`: which release, commit or pass changes the verdict?"""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..bisection import inputs
from ..bisection.commits import checkout
from ..bisection.passes import pass_at_fault
from ..bisection.releases import Releases
from ..bisection.search import Bisection, Search
from ..bundle.layout import is_bundle
from ..contracts import Options, ReducerError
from ..diagnosis.stored import for_a_bundle, open_bundle, read_state
from ..progress import Progress
from ..recording.bundles import is_recording
from .shrink import shrink_in


def check_options(
    releases: str | None, git: object, passes: bool, old: str | None, new: str | None, build: str | None
) -> None:
    if sum(map(bool, (releases, git, passes))) != 1:
        raise ReducerError("To bisect, give exactly one of --releases PKG, --git REPO and --passes.")
    if git and not old:
        raise ReducerError("--git needs --old REV, a commit that behaves otherwise than --new.")
    if (build and not git) or (passes and (old or new)):
        raise ReducerError("--build goes with --git, and --old and --new with --git or --releases.")


def bisect(
    bundle: str | Path,
    command: Sequence[str] | None = None,
    *,
    releases: str | None = None,
    git: str | Path | None = None,
    passes: bool = False,
    old: str | None = None,
    new: str | None = None,
    build: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Bisection:
    """Find where the verdict changes, and add that to `issue.md`. An input that is no bundle is shrunk first.

    With `git`, the `command` for a bundle is relative to the checkout.
    """
    check_options(releases, git, passes, old, new, build)
    chosen, progress, started = Options(**options), progress or Progress(), time.monotonic()
    is_input = not is_bundle(Path(bundle)) or is_recording(Path(bundle))
    own = None if is_input else command
    python = None if is_input else read_state(Path(bundle)).get("python")
    with checkout(Path(git), str(chosen.python or python or ""), build, own) if git else nullcontext() as commits:
        if is_input:
            bundle = inputs.bundle_of(shrink_in, bundle, command or (), chosen, progress, commits, new)
            chosen = replace(for_a_bundle(chosen), budget=chosen.budget)
        stored = open_bundle(bundle, inputs.what_is_left(chosen, started), None if git else own, needs_tool=not git)
        if passes:
            return pass_at_fault(stored)
        search = Search(stored, (releases, str(git), build, own or None), progress)
        return search.along(commits or Releases(str(releases), stored), old, new)
