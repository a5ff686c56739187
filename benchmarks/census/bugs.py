"""What a census has found so far."""

import pickle
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from reducer.contracts import Signature

from .toolchain import Toolchain, Trial


@dataclass(frozen=True)
class Outcome:
    status: str
    before: int
    after: int
    calls: int
    seconds: float
    cpu: float
    valid: bool | None = None  # It is None where there is no result.
    later: str | None = None  # This is what the result does on the later release, if the input passes there.
    result: bytes = b""  # This is the reproducer, after the name of the pass at fault.


@dataclass
class Bug:
    name: str
    toolchain: Toolchain
    trial: Trial
    signature: Signature
    kind: str
    outcome: Outcome | None = None


@dataclass
class State:
    seed: int
    programs: Counter[str] = field(default_factory=Counter)
    runs: Counter[str] = field(default_factory=Counter)
    bugs: list[Bug] = field(default_factory=list)


def load(folder: Path, family: str, seed: int) -> State:
    saved = folder / f"{family}.pickle"
    return pickle.loads(saved.read_bytes()) if saved.exists() else State(seed)


def save(folder: Path, family: str, state: State) -> None:
    (new := folder / f"{family}.new").write_bytes(pickle.dumps(state))
    new.replace(new.with_suffix(".pickle"))


def merged(seed: int, states: Iterable[State]) -> State:
    whole = State(seed)
    for state in states:
        whole.programs += state.programs
        whole.runs += state.runs
        whole.bugs += state.bugs
    return whole


def distinct(bugs: Iterable[Bug]) -> int:
    """A bad pointer can fail in several ways, so failures that end as one result count once."""
    return len({(bug.outcome and bug.outcome.result) or bug.name for bug in bugs})
