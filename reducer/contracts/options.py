"""What the user asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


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
    settings: Mapping[str, str] = field(default_factory=dict)  # `--set KEY=VALUE`: read by one back end


@dataclass(frozen=True)
class Request:
    input: Path  # absolute
    words: tuple[str, ...]  # the user's command with `{}`, `{python}` and absolute paths; empty if none was given
    python: str  # the toolchain's interpreter
    options: Options
    good_python: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # Those of the user's that steer some back end.

    @property
    def suffix(self) -> str:
        return self.input.suffix.lower()
