"""A cache of what watched runs learnt of the C++ compiler, for all later runs. See drivers/probe_setup.py."""

import atexit
import contextlib
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from reducer.contracts import Run

from .drivers.records import SETUP_FOLDER


@cache
def _folder() -> Path:
    folder = tempfile.mkdtemp(prefix="reducer-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def keep(run: Run) -> None:
    made = {Path(name).name: data for name, data in run.files.items() if Path(name).parent.name == SETUP_FOLDER}
    with contextlib.suppress(OSError):  # Without room for the header, runs are only slower.
        for name, data in made.items():
            if not (_folder() / name).exists():
                with tempfile.NamedTemporaryFile(prefix=".", dir=_folder()) as file:
                    Path(file.name).write_bytes(data)
                    os.link(file.name, _folder() / name)


def files() -> dict[str, Path]:
    """The sandbox gives each worker a copy, and renews one that a run has changed."""
    kept = _folder().glob("[!.]*") if _folder.cache_info().currsize else ()
    return {f"{SETUP_FOLDER}/{path.name}": path for path in kept}
