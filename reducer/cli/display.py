"""Progress on stderr: a live view in a terminal, and plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..contracts import Program, Stats
from ..progress import Activity, Progress
from . import streams

QUIET_SECONDS = 10  # A plain line comes at least this often, so that CI sees life.


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Lines(Progress):
    def __init__(self) -> None:
        self.started = self._printed = time.monotonic()
        self.activity: Activity = list
        self.best: Callable[[], Program] | None = None
        self.state = "starting"
        self._bytes: int | None = None

    def line(self) -> str:
        return f"[{time.monotonic() - self.started:5.1f}s] {self.state}"

    def follow(self, activity: Activity, best: Callable[[], Program] | None) -> None:
        self.activity, self.best = activity, best

    def status(self, doing: str, size: Stats, calls: int) -> None:
        self.state = f"{counted(size.lines, 'line')}, {counted(size.units, 'unit')}, {counted(calls, 'call')}: {doing}"
        self.sized(size)

    def stage(self, sentence: str) -> None:
        self.state = sentence

    def sized(self, size: Stats) -> None:
        if self._bytes is None or 2 * size.bytes <= self._bytes:
            self._bytes = size.bytes
            self.note(self.line())

    def note(self, sentence: str) -> None:
        self._printed = time.monotonic()
        streams.write(sys.stderr, sentence)

    def keep_alive(self, ended: threading.Event) -> None:
        while not ended.wait(1):
            if time.monotonic() - self._printed > QUIET_SECONDS:
                longest = max((seconds for _, seconds in self.activity()), default=0)
                self.note(self.line() + f" (one run has taken {longest:.0f} s so far)" * (longest > QUIET_SECONDS / 2))


@contextmanager
def progress() -> Iterator[Progress]:
    if sys.stderr.isatty():
        from .live import LiveView

        with LiveView().shown() as view:
            yield view
        return
    lines, ended = Lines(), threading.Event()
    threading.Thread(target=lines.keep_alive, args=(ended,), daemon=True).start()
    try:
        yield lines
    finally:
        ended.set()
