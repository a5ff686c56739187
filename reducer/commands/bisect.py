"""`reducer bisect`: which release, commit or pass changes the verdict?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..bisection.commits import checkout
from ..bisection.passes import pass_at_fault
from ..bisection.releases import Releases
from ..bisection.search import Bisection, Search
from ..contracts import Options, ReducerError
from ..diagnosis.stored import open_bundle
from ..progress import Progress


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
    """Find where the verdict changes, and add that to `issue.md`. With `git`, `command` is relative to the checkout."""
    check_options(releases, git, passes, old, new, build)
    stored = open_bundle(bundle, Options(**options), None if git else command)
    if passes:
        return pass_at_fault(stored)
    search = Search(stored, (releases, str(git), build, command), progress or Progress())
    if releases:
        return search.along(Releases(releases, stored), old, new)
    with checkout(Path(str(git)), stored, build, command) as commits:
        return search.along(commits, old, new)
