"""Keeps what one run learnt of the C++ compiler, and lends it to later runs. See drivers/probe_setup.py."""

import contextlib
import shutil
import tempfile
import weakref
from pathlib import Path

from reducer.contracts import Run

FOLDER = "reducer_setup"


class SharedSetup:
    def __init__(self) -> None:
        self.builds: dict[str, bool] = {}
        self.files: dict[str, Path] = {}  # The sandbox gives each worker a copy, and renews one that a run has changed.

    def learn(self, run: Run) -> None:
        self.builds = self.builds | {told["key"]: told["works"] for told in run.told("compiler probe")}
        made = {name: data for name, data in run.files.items() if name.startswith(FOLDER) and name not in self.files}
        if not made:
            return
        with contextlib.suppress(OSError):  # Without room for the header, runs are only slower.
            folder = Path(tempfile.mkdtemp(prefix="reducer-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            paths = {name: folder / Path(name).name for name in made}
            for name, path in paths.items():
                path.write_bytes(made[name])
            self.files = self.files | paths
