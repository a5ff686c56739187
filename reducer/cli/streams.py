"""Writes to the standard streams, which may be closed, and whose reader may take some lines for commands."""

import os
import re
import sys
from typing import TextIO

# GitHub's runner obeys a line that starts with `::`, and `##[` anywhere in a line.
_WORKFLOW_COMMAND = re.compile(r"((?:^|\r)\s*:)(?=:)|(#)(?=#\[)", re.MULTILINE)


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def reopen_closed() -> None:
    """A pipe to a worker would otherwise get the number of a closed stream, and with it that stream's text."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    nothing = os.fdopen(descriptor, "w")
    sys.stdout, sys.stderr = sys.stdout or nothing, sys.stderr or nothing


def write(stream: TextIO, text: str, verbatim: bool = False) -> None:
    """Write a line. A reader that has gone does not end the job, whose result is the bundle."""
    if on_github() and not verbatim:
        text = _WORKFLOW_COMMAND.sub("\\g<0>\u200b", text)
    try:
        stream.buffer.write(f"{text}\n".encode(stream.encoding, errors="replace"))
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
