"""Progress on stderr: a live view in a terminal, and plain lines elsewhere."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..progress import Progress
from .lines import Lines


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
