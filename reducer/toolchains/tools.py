"""What a toolchain holds on this machine."""

import glob
import os
import shutil
from pathlib import Path

from ..contracts.options import search_path


def fingerprint(python: str | None, tool: str) -> list[str]:
    """This changes when the interpreter or the tool is another, when the tool is rebuilt, or when a package changes."""
    packages = glob.glob(f"{glob.escape(str(Path(python).parent.parent))}/lib/python*/*-packages") if python else []
    paths = [python, shutil.which(tool, path=python and search_path(python)), *packages]
    return [f"{path} {os.stat(path).st_mtime_ns}" for path in paths if path and os.path.exists(path)]
