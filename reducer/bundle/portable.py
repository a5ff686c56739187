"""Variants of the result that travel better. Each is kept only if it still fails alike."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..contracts import Case, Files, Program, ReducerError
from ..contracts.privacy import scrub

LARGEST_DRIVER = 1 << 20
LARGEST_SCRUBBED = 1 << 22
_TAKEN = ("run.sh", "crash.log", "issue.md", "report.json", "requirements.txt", "ir", "other")


def with_drivers_packed(case: Case[Any]) -> Case[Any] | None:
    """The scripts and small files that the command names, copied beside the reproducer."""
    words, drivers, tool = list(case.command.line), dict(case.command.drivers), len(case.command.wrapper)
    for at, word in enumerate(words):
        if not (os.path.isabs(word) and os.path.isfile(word) and os.path.getsize(word) <= LARGEST_DRIVER):
            continue
        data, name = Path(word).read_bytes(), os.path.basename(word)
        if b"\0" in data or (at in (0, tool) and word.startswith(("/usr/", "/bin/"))):
            continue
        if name in _TAKEN or name in drivers or name.startswith(("repro", "-")):
            name = f"driver{at}_{name}"
        drivers[name] = scrub(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        words[at] = f"./{name}" if at in (0, tool) else name
    packed = case.with_command(wrapper=tuple(words[:tool]), words=tuple(words[tool:]), drivers=drivers)
    return packed if drivers != case.command.drivers else None


def scrubbed(case: Case[Any], load: Callable[[str, Files], Program]) -> Case[Any] | None:
    """The program without private names, or None if it holds none."""
    files = case.program.files
    texts = {n: c for n, c in files.items() if isinstance(c, bytes) and len(c) < LARGEST_SCRUBBED and b"\0" not in c}
    clean = {n: scrub(c.decode(errors="surrogateescape")).encode(errors="surrogateescape") for n, c in texts.items()}
    if clean == texts or len(texts) < len(files):
        return None
    try:
        return case.with_program(load(case.program.name, clean))
    except ReducerError:
        return None
