"""Shows a job the user's files in its own folder. Each file or folder is copied there when it is first touched.

The server loads this file: Python 3.8+ and the standard library only.
"""

from __future__ import annotations

import os
import re
import shutil
from itertools import islice
from typing import Any

MOST_FILES, MOST_BYTES = 2000, 1 << 28  # More would take each run seconds to lay out, so it is linked instead.
KEEP = ".keep"  # This file stands for an empty folder.


def contents(name: str, source: str, hidden: str) -> dict[str, str]:
    """The files that this entry brings, by their relative names. A large folder is one item, to be linked."""
    if re.match(hidden, source) or not os.access(source, os.R_OK):
        return {}
    if not os.path.isdir(source) or os.path.exists(f"{source}/pyvenv.cfg"):
        return {name: source} if os.path.isfile(source) or os.path.isdir(source) else {}
    walked = (f"{parent}/{file}" for parent, _, files in os.walk(source, followlinks=True) for file in files or [KEEP])
    files = list(islice(walked, MOST_FILES))
    readable = {file for file in files if os.path.isfile(file) and os.access(file, os.R_OK)}
    if len(files) == MOST_FILES or sum(map(os.path.getsize, readable)) > MOST_BYTES:
        return {name: source}
    kept = (file for file in files if file in readable or file.endswith(f"/{KEEP}"))
    return {name + file[len(source) :]: file for file in kept if not re.match(hidden, file)}


class UsersFiles:
    def __init__(self, cwd: str, watch: dict[str, Any]) -> None:
        self.cwd, self.watch = cwd, watch
        self.brought: dict[str, str] = {}
        self._own = set(os.listdir(cwd))
        self._touched: set[str] = set()  # What the job has since removed must not come back.
        self._listed: set[str] = set()  # These are still empty, and only stand in a listing.

    def source_of(self, name: str) -> str | None:
        sources = (os.path.normpath(os.path.join(root, name)) for root in self.watch["roots"])
        return next(
            (each for each in sources if os.path.exists(each) and not re.match(self.watch["hidden"], each)), None
        )

    def touch(self, name: str, is_replaced: bool) -> None:
        """The job names this entry of its folder. What it only overwrites is not needed."""
        if name in self._touched or name in self._own or name in self.watch["reserved"]:
            return
        self._touched.add(name)
        source, entry = self.source_of(name), os.path.join(self.cwd, name)
        if name in self._listed:
            (os.rmdir if os.path.isdir(entry) else os.unlink)(entry)
        if not source or is_replaced:
            return
        for file, origin in contents(name, source, self.watch["hidden"]).items():
            self.brought[file], target = origin, os.path.join(self.cwd, file)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.isdir(origin):
                os.symlink(origin, target)
            elif os.path.isfile(origin):
                shutil.copy(origin, target)

    def show(self) -> None:
        """The job lists its folder. Python does so for its imports, which is no need for all that is there."""
        names = {name for root in self.watch["listed"] for name in os.listdir(root)}
        for name in names - self._touched - self._listed - self._own - set(self.watch["reserved"]):
            if source := self.source_of(name):
                entry = os.path.join(self.cwd, name)
                if os.path.isdir(source):
                    os.mkdir(entry)
                else:
                    open(entry, "x").close()
                self._listed.add(name)
