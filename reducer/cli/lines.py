"""Progress as plain lines, for a log."""

import math
import sys
import threading
import time
from collections.abc import Callable

from ..contracts import Program, Stats
from ..progress import Activity, Progress, counted
from . import streams

QUIET_SECONDS = 10  # A plain line comes at least this often, so that CI sees life.


class Lines(Progress):
    def __init__(self) -> None:
        self.started = self._printed = time.monotonic()
        self.activity: Activity = list
        self.best: Callable[[], Program] | None = None
        self.state = "starting"
        self._bytes: int | None = None
        self._unit, self._deadline = "line", math.inf

    def line(self) -> str:
        now = time.monotonic()
        left = f", {max(self._deadline - now, 0):.0f}s left" if self._deadline < math.inf else ""
        return f"[{now - self.started:5.1f}s{left}] {self.state}"

    def begin(self, unit: str, deadline: float) -> None:
        self._unit, self._deadline = unit, deadline

    def follow(self, activity: Activity, best: Callable[[], Program] | None) -> None:
        self.activity, self.best = activity, best

    def status(self, doing: str, size: Stats, calls: int) -> None:
        runs = f" after {counted(calls, 'run')}" if calls else ""
        self.state = f"{counted(size.lines if self._unit == 'line' else size.units, self._unit)}{runs}: {doing}"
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
                wait = f" (one run has taken {longest:.0f} s so far)" if longest > QUIET_SECONDS / 2 else ""
                self.note(self.line() + wait)
