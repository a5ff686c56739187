"""Finds the toolchain's interpreter, or builds one with uv and keeps it for the next time."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..contracts import ReducerError
from .installer import InstallFailed, shown
from .pins import is_pin
from .resolver import Resolver


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reducer"
    return Path(os.environ.get("REDUCER_CACHE") or base).absolute()


def interpreter(python: str | Path | None, requirements: Sequence[str] = ()) -> str:
    """With requirements, `python` only picks the version of Python under them."""
    if python:
        found = shutil.which(os.path.expanduser(python))
        if not found:
            raise ReducerError(f"The interpreter {python} does not exist or cannot be run.")
        python = os.path.abspath(found)  # It is not resolved, since only the link belongs to a virtual environment.
    if requirements:
        return environment(requirements, str(python) if python else None)
    active = (
        Path(prefix, "bin/python") for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (prefix := os.environ.get(name))
    )
    return str(python or next(filter(Path.exists, active), None) or shutil.which("python3") or sys.executable)


def environment(
    requirements: Sequence[str], python: str | None = None, flags: Sequence[str] = (), without: Sequence[str] = ()
) -> str:
    """A cached environment, which is known by what the requirements resolve to today, and not by their spelling."""
    python, root = python or sys.executable, cache_folder() / "environments"
    root.mkdir(parents=True, exist_ok=True)
    asked = root / _key(sorted(requirements), os.path.realpath(python), flags, without)
    latest, pinned = asked.with_suffix(".latest"), all(map(is_pin, requirements))
    with Resolver(python, flags, without) as resolver:
        try:
            # Pins keep the dependencies that they first got, or each release of one would cost a new environment.
            resolved = resolver.resolve(requirements, lock=root / f"pylock.{asked.name}.toml" if pinned else None)
        except InstallFailed:
            with suppress(OSError):  # What is pinned and cached needs no index.
                if pinned and _is_ready(folder := root / latest.read_text()):
                    return str(folder / "bin/python")
            raise
        folder = root / _key(os.path.realpath(python), [(each.name, each.version, each.content) for each in resolved])
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_ready(folder):
                with shown(f"installing {' '.join(requirements)}"):
                    resolver.create(folder)
                    resolver.install(folder, requirements, resolved)
                # Older wheels import setuptools without asking for it. An index that lacks it is no reason to stop.
                if not any(each.name == "setuptools" for each in resolved):
                    with suppress(InstallFailed):
                        resolver.install(folder, ["setuptools<80"])
                (folder / "ready").write_text("\n".join(requirements))
            latest.write_text(folder.name)
    return str(folder / "bin/python")


def _key(*parts: object) -> str:
    return hashlib.sha1(repr(parts).encode()).hexdigest()[:16]


def _is_ready(folder: Path) -> bool:
    return (folder / "ready").exists() and (folder / "bin/python").exists()
