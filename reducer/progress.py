"""How a command tells what it is doing. This base logs the notes; the command line draws them."""

import logging

from .contracts import Stats


class Progress:
    def status(self, doing: str, size: Stats, calls: int) -> None:
        pass

    def note(self, sentence: str) -> None:
        logging.getLogger("reducer").info("%s", sentence)
