"""Commits of a repository as toolchains, built in a checkout of their own."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..contracts import INPUT, PYTHON, ReducerError
from ..diagnosis.stored import Stored
from ..publishing.original import Toolchain
from ..sandbox.keeper import remove_tree
from ..toolchains import environments, installer

BUILD_LINES = 12
_PREFIX, _MARK = "reducer-bisect-", "in-use.lock"
# Git sets these for hooks and aliases. They outrank `-C`, so a forced checkout would hit the user's own files.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
# A hook's failure counts as the checkout's, a new clone has no submodules yet, and a signature is no subject.
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false", "-c", "log.showSignature=false")


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


def _git(repository: Path, *arguments: str) -> str:
    command = ["git", "-C", str(repository), *_SETTINGS, *arguments]
    done = subprocess.run(command, env=_environment(), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ReducerError(f"git {arguments[0]} failed in {repository}: {' '.join(done.stderr.split())[:300]}")
    return done.stdout.strip()


@dataclass(frozen=True)
class Checkout:
    repository: Path
    folder: Path
    python: str  # The build finds it in $PYTHON.
    build: str | None
    command: Sequence[str] | None

    def between(self, old: str | None, new: str | None) -> list[str]:
        """Along first parents, so that a merged branch counts as its merge, and a release branch as its fork."""
        new = new or "HEAD"
        span = f"{self.resolve(str(old))}..{self.resolve(new)}"
        rows = _git(self.repository, "rev-list", "--first-parent", "--reverse", "--parents", span).splitlines()
        if not rows or " " not in rows[0]:
            raise ReducerError(f"--old {old} is not an ancestor of --new {new}, nor on a branch that forks before it.")
        return [rows[0].split()[1], *(row.split()[0] for row in rows)]

    def after(self, version: str) -> list[str]:
        return []

    def describe(self, version: str) -> str:
        return _git(self.repository, "show", "--no-patch", "--abbrev=12", '--format=%h ("%s")', version)

    def toolchain(self, version: str) -> Toolchain:
        _git(self.folder, "checkout", "--quiet", "--force", "--detach", version)
        if self.build:
            env = {**_environment(), "PYTHON": self.python}
            with installer.shown(f"building {version[:12]}"):
                done = installer.run_in_time(["sh", "-c", f"exec 2>&1\n{self.build}"], cwd=self.folder, env=env)
            if done.returncode:
                last = "\n".join(f"    {row[:200]}" for row in done.stdout.strip().splitlines()[-BUILD_LINES:])
                raise ReducerError(f"the build ends with status {done.returncode}" + (f":\n{last}" if last else ""))
        return self._on_checkout

    def _on_checkout(self, case: Stored) -> Stored:
        stored, given = case.command.words, list(self.command or ())
        if given:
            tool = PYTHON if given[0] in ("python", "python3") else given[0]
            words = [tool, *(given[1:] or stored[1:])]
        else:
            words = list(stored)
        # The checkout comes first wherever a tool or a module is looked up.
        env = dict(case.command.env)
        for name, folders in (("PATH", ("build/bin", "bin", "")), ("PYTHONPATH", ("python", "src", ""))):
            own = [str(self.folder / folder) for folder in folders]
            env[name] = os.pathsep.join(filter(None, (*own, env.get(name, os.environ.get(name)))))
        moved = tuple(self._moved(word, case, first=not at) for at, word in enumerate(words))
        if "/" in moved[0] and not moved[0].startswith("./") and not os.path.exists(moved[0]):
            raise ReducerError(f"{words[0]} does not exist in the checkout")
        return replace(case, command=replace(case.command, words=moved, env=env))

    def _moved(self, word: str, case: Stored, first: bool) -> str:
        """A path into the user's checkout, or relative to it, as the same path in this one."""
        if INPUT in word or word == PYTHON:
            return word
        name = word.removeprefix("./")
        origin = None if self.command else case.state.get("tools", {}).get(name)  # The bundle holds a copy of it.
        if os.path.isabs(path := origin[0] if origin else word):
            inside = re.fullmatch(rf"(?:{re.escape(str(self.repository))}|.*/{_PREFIX}[^/]+/clone/[^/]+)(/.*)?", path)
            return f"{self.folder}{inside[1] or ''}" if inside else word
        if not self.command and name in case.command.drivers:
            return word
        here = self.folder / word
        return str(here) if word and (here.is_file() or (first and "/" in word)) else word

    def resolve(self, revision: str) -> str:
        with suppress(ReducerError):
            if not revision.startswith("-"):  # rev-parse knows `--end-of-options` only since git 2.30.
                return _git(self.repository, "rev-parse", "--verify", f"{revision}^{{commit}}")
        raise ReducerError(f"{self.repository} has no revision {revision!r}.")


@contextmanager
def checkout(repository: Path, python: str, build: str | None, command: Sequence[str] | None) -> Iterator[Checkout]:
    """One clone serves every probe, so that builds are incremental. The user's repository is only read."""
    bare = _git(repository, "rev-parse", "--is-bare-repository") == "true"
    root = Path(_git(repository, "rev-parse", "--absolute-git-dir" if bare else "--show-toplevel"))
    with _scratch() as scratch:
        folder = scratch / "clone" / root.name
        _git(root, "clone", "--quiet", "--shared", "--no-checkout", "--origin=origin", ".", str(folder))
        # Git ignores `--shared` for a shallow repository, and then copies only what its branches hold.
        objects = root / _git(root, "rev-parse", "--git-path", "objects")
        (folder / ".git/objects/info/alternates").write_text(f"{objects}\n")
        # Relative addresses of submodules start from the remote, and a partial clone fetches from there.
        for setting in ("remote.origin.url", "remote.origin.promisor", "remote.origin.partialclonefilter"):
            with suppress(ReducerError):
                _git(folder, "config", setting, _git(root, "config", setting))
        yield Checkout(root, folder, environments.interpreter(python if shutil.which(python) else None), build, command)


@contextmanager
def _scratch() -> Iterator[Path]:
    """A folder that is locked while in use, so that a later bisection can remove what a killed one has left."""
    for mark in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_MARK}"):
        with suppress(OSError), mark.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if mark.stat().st_uid == os.getuid() and not mark.parent.is_symlink():
                remove_tree(str(mark.parent))
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as scratch, open(Path(scratch, "new"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.rename(lock.name, Path(scratch, _MARK))
        yield Path(scratch)
