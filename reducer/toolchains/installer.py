"""Runs uv, which builds every environment."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..contracts import ReducerError


class InstallFailed(ReducerError):
    pass


def uv(*arguments: str | Path, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin

    command = [find_uv_bin(), "--color", "never", *map(str, arguments)]
    variables = {**os.environ, **(env or {})}
    return subprocess.run(
        command, env=variables, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
    )
