"""How a command tells what it is doing. This base logs the notes; the command line draws them."""

import logging
from collections.abc import Callable

from .contracts import Program, Stats

Activity = Callable[[], list[tuple[str, float]]]  # It gives the purpose of each run under way, and its seconds so far.


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


class Progress:
    def begin(self, unit: str, deadline: float) -> None:
        """A shrink starts. Its sizes count this unit, and its budget ends at this time of the monotonic clock."""

    def status(self, doing: str, size: Stats, calls: int) -> None:
        pass

    def note(self, sentence: str) -> None:
        logging.getLogger("reducer").info("%s", sentence)

    def stage(self, sentence: str) -> None:
        """How far a command has got that shrinks no one program."""

    def follow(self, activity: Activity, best: Callable[[], Program] | None) -> None:
        """A display that moves by itself may call these at any time, from any thread."""
