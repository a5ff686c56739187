"""Finds the toolchain's interpreter, or builds one with uv and keeps it for the next time."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..contracts import ReducerError
from .indexes import indexes_of_uv, with_pips_default
from .installer import InstallFailed, uv

# `uv pip install` obeys these in the project that it is run in, even against a pin on its command line.
_STEERING = re.compile(rb"(?:override|constraint|exclude)-dependencies|exclude-newer")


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


def _pip_install(python: str, requirements: Sequence[str], flags: Sequence[str]) -> subprocess.CompletedProcess[str]:
    of_uv = indexes_of_uv()
    *extra, default = with_pips_default(of_uv)
    files = (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in ("uv.toml", "pyproject.toml"))
    steered = any(_STEERING.search(file.read_bytes()) for file in files if os.access(file, os.R_OK))
    env = {"UV_DEFAULT_INDEX": default} if steered or default != of_uv[-1] else {}
    if steered:  # uv then leaves the project, and takes only its indexes along.
        flags, env = [*flags, "--project", os.sep], env | {"UV_INDEX": " ".join(extra)}
    return uv("pip", "install", "--quiet", "--python", python, *flags, "--", *requirements, env=env)


def install(folder: Path, requirements: Sequence[str], python: str | None, flags: Sequence[str] = ()) -> str:
    """Build a new environment in `folder`, and return its interpreter."""
    shutil.rmtree(folder, ignore_errors=True)
    target = str(folder / "bin/python")
    done = uv("venv", "--quiet", "--no-project", "--python", python or sys.executable, folder)
    if not done.returncode and requirements:
        # Runs cannot write to the environment, so without this each would compile every module that it imports.
        done = _pip_install(target, requirements, ["--compile-bytecode", *flags])
    if done.returncode:
        shutil.rmtree(folder, ignore_errors=True)
        raise InstallFailed(f"{' '.join(requirements)} cannot be installed: {' '.join(done.stderr.split())[:500]}")
    return target


def environment(requirements: Sequence[str], python: str | None = None, flags: Sequence[str] = ()) -> str:
    key = repr((sorted(requirements), python or sys.version_info[:2], flags))
    folder = cache_folder() / "environments" / hashlib.sha1(key.encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ((folder / "ready").exists() and (folder / "bin/python").exists()):
            target = install(folder, requirements, python, flags)
            # Older wheels import setuptools without asking for it. An index that lacks it is no reason to stop.
            if not any(folder.glob("lib/*/site-packages/setuptools")):
                _pip_install(target, ["setuptools<80"], ())
            (folder / "ready").write_text("\n".join(requirements))
    return str(folder / "bin/python")
