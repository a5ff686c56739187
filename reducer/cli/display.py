"""Progress on stderr: one live line in a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..contracts import Stats
from ..progress import Progress

QUIET_SECONDS = 10  # a plain line at least this often, so that CI sees life


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Lines(Progress):
    def __init__(self) -> None:
        self._started = self._printed = time.monotonic()
        self._bytes: int | None = None

    def line(self, doing: str, size: Stats, calls: int) -> str:
        seconds = time.monotonic() - self._started
        figures = (counted(size.lines, "line"), counted(size.units, "unit"), counted(calls, "call"))
        return f"[{seconds:5.1f}s] {', '.join(figures)}: {doing}"

    def status(self, doing: str, size: Stats, calls: int) -> None:
        if self._bytes is None or 2 * size.bytes <= self._bytes or time.monotonic() - self._printed > QUIET_SECONDS:
            self._bytes, self._printed = size.bytes, time.monotonic()
            self.note(self.line(doing, size, calls))

    def note(self, sentence: str) -> None:
        print(sentence, file=sys.stderr, flush=True)


@contextmanager
def progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    with console.status("starting") as spinner:

        class Live(Lines):
            def status(self, doing: str, size: Stats, calls: int) -> None:
                spinner.update(Text(self.line(doing, size, calls)))

            def note(self, sentence: str) -> None:
                console.print(Text(sentence), soft_wrap=True)

        yield Live()
