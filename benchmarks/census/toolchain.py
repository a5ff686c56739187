"""What the census needs to know of a toolchain."""

import os
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from reducer.contracts import Run, Signature
from reducer.signatures.runs import of_run

from .. import pinned
from ..measuring import QUIET

RUN_SECONDS = 20


@dataclass(frozen=True)
class Trial:
    name: str
    data: bytes
    flags: tuple[str, ...] = ()
    kind: str = ""  # All wrong results have one signature, and so have all unknown ops. This tells them apart.
    whole: bytes = b""  # `data` is then only a part of this input, on which a new failure is tried again.


def execute(words: Sequence[str | Path], folder: Path, seconds: int = RUN_SECONDS) -> Run:
    with tempfile.TemporaryDirectory() as caches:
        env = {**os.environ, **QUIET, "TRITON_CACHE_DIR": caches, "OPENBLAS_NUM_THREADS": "1"}
        command = ["timeout", "-s", "KILL", str(seconds), "prlimit", "--core=0", f"--as={16 << 30}", *words]
        done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    status = done.returncode if done.returncode >= 0 else 128 - done.returncode
    return Run(status, done.stdout[-200_000:].decode(errors="replace"), 0, timed_out=status == 137)


@dataclass(frozen=True)
class Toolchain(ABC):
    name: str
    later: str  # The product never sees this release.
    wanted: int = field(compare=False)  # The search ends at this many distinct failures, or after this many programs.
    most_programs: int = field(compare=False)
    run_seconds: int = RUN_SECONDS

    @property
    def release(self) -> str:
        return self.name.removesuffix("-models")

    @property
    def family(self) -> str:
        return self.release.rpartition("-")[0]

    @abstractmethod
    def trials(self, random: Random, folder: Path) -> Iterator[Trial]:
        """The trials of one program."""

    def command(self, release: str, trial: Trial) -> list[str]:
        return [pinned.toolchain(release), trial.name]

    @abstractmethod
    def is_valid(self, file: Path) -> bool: ...

    def run(self, release: str, trial: Trial, folder: Path) -> Run:
        return execute(self.command(release, trial), folder, self.run_seconds)

    def failure(self, run: Run) -> Signature | None:
        """The run's signature, unless the toolchain passed, or refused the program as it is meant to."""
        return None if run.timed_out else of_run(run)

    def shrink_arguments(self, trial: Trial) -> list[str]:
        return ["--python", pinned.toolchain(self.name)]

    def check_arguments(self) -> list[str]:
        return ["--python", pinned.toolchain(self.later)]
