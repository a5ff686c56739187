"""What the user asked for."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

AGAINST_PYTHON = "AGAINST_PYTHON"
# Only some back ends and strategies can honour these options. Giving one that nothing reads is an error.
PARTICULAR = ("target", "inputs", "tolerance")


def is_environment(python: str) -> bool:
    """Whether this interpreter is that of a virtual or a conda environment, whose `bin` holds only its own tools."""
    return any((Path(python).parent.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))


def search_path(python: str) -> str:
    """PATH, with the toolchain's own tools first."""
    path = os.environ.get("PATH", os.defpath)
    return f"{Path(python).parent}{os.pathsep}{path}" if is_environment(python) else path


@dataclass(frozen=True)
class Options:
    """The flags of `reducer shrink`, and the keywords of `reducer.shrink`."""

    output: str | Path | None = None
    python: str | Path | None = None
    with_: Sequence[str] = ()
    oracle: str | Callable[[Path], object] | None = None
    match: str | None = None
    test: str | Path | None = None
    good_with: Sequence[str] = ()
    good_python: str | Path | None = None
    target: str | None = None
    inputs: str | Path | None = None
    keep_command: bool = False
    jobs: int | None = None
    timeout: float | None = None
    budget: float | None = None
    memory: int | str | None = None
    ray: str | None = None
    sandbox: str = "auto"
    writable: Sequence[str | Path] = ()
    settings: Mapping[str, str] = field(default_factory=dict)  # One back end reads these, from `--set KEY=VALUE`.
    against: str | None = None
    against_with: Sequence[str] = ()
    against_python: str | Path | None = None
    tolerance: float | None = None  # The relative and absolute error that two numbers may have and still be equal.
    slower: float | None = None  # The failure is that the main side takes this many times as long as the reference.
    tries: int | None = None


@dataclass(frozen=True)
class Request:
    input: Path  # The path is absolute.
    words: tuple[str, ...]  # This is the user's command, with `{}` and `{python}` in it, or empty if none was given.
    python: str  # This is the toolchain's interpreter.
    options: Options
    good_python: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # Those of the user's that steer some back end.
    against_python: str | None = None  # Every run, and `run.sh`, finds it in the variable `AGAINST_PYTHON`.

    def which(self, tool: str) -> str | None:
        """Where a run finds this tool."""
        return shutil.which(tool, path=search_path(self.python))

    @property
    def suffix(self) -> str:
        return self.input.suffix.lower()
