"""A worker's own copies of large files, made once and moved into each job's folder.

A link would be cheaper, but some loaders of models refuse data behind a symbolic or a hard link.
"""

import contextlib
import os
import shutil
from pathlib import Path


def _state(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns


class Copies:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Each source has a copy, and the state in which that was made.
        self._kept: dict[Path, tuple[Path, tuple[int, ...]]] = {}
        self._lent: dict[Path, Path] = {}
        self.bytes = 0

    def lend(self, source: Path, target: Path) -> None:
        if not self._intact(source):
            self.folder.mkdir(exist_ok=True)
            known = source in self._kept
            copy = self._kept[source][0] if known else self.folder / str(len(self._kept))
            copy.unlink(missing_ok=True)
            shutil.copy(source, copy)
            self._kept[source] = copy, _state(copy)
            self.bytes += 0 if known else copy.stat().st_size
        self._kept[source][0].rename(target)
        self._lent[target] = self._kept[source][0]

    def take_back(self) -> None:
        for target, copy in self._lent.items():
            with contextlib.suppress(OSError):  # The job removed it.
                if target.parent.resolve() == target.parent and not target.is_dir():
                    os.replace(target, copy)
        self._lent.clear()

    def _intact(self, source: Path) -> bool:
        try:
            copy, state = self._kept[source]
            return _state(copy) == state
        except (KeyError, OSError):
            return False
