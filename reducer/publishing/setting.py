"""What a shrink shares with its lower levels, and with the other shrinks of a triage."""

from dataclasses import dataclass, field

from ..progress import Progress
from ..sandbox.executor import Cancel, Executor


@dataclass(frozen=True)
class Setting:
    progress: Progress
    deadline: float
    executor: Executor | None = None
    cancel: Cancel = field(default_factory=Cancel)  # With this another thread interrupts the shrink.
