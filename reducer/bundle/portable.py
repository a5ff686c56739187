"""Variants of the result that travel better. Each is kept only if it still fails alike."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..contracts import Case, ReducerError, Request, Strategy
from ..contracts.privacy import scrub

LARGEST_DRIVER = 1 << 20
LARGEST_SCRUBBED = 1 << 22
_TAKEN = ("run.sh", "crash.log", "issue.md", "report.json", "requirements.txt", "ir", "other")


def with_drivers_packed(case: Case[Any]) -> Case[Any] | None:
    """The scripts and small files that the command names, copied beside the reproducer."""
    words, drivers = list(case.command.words), dict(case.command.drivers)
    for at, word in enumerate(words):
        if not (os.path.isabs(word) and os.path.isfile(word) and os.path.getsize(word) <= LARGEST_DRIVER):
            continue
        data, name = Path(word).read_bytes(), os.path.basename(word)
        if b"\0" in data or (at == 0 and word.startswith(("/usr/", "/bin/"))):
            continue
        if name in _TAKEN or name in drivers or name.startswith(("repro", "-")):
            name = f"driver{at}_{name}"
        drivers[name] = scrub(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        words[at] = name if at else f"./{name}"
    return case.with_command(words=tuple(words), drivers=drivers) if drivers != case.command.drivers else None


def scrubbed(case: Case[Any], strategy: Strategy, request: Request) -> Case[Any] | None:
    """The program without private names, or None if it holds none."""
    files = case.program.files
    texts = {n: c for n, c in files.items() if isinstance(c, bytes) and len(c) < LARGEST_SCRUBBED and b"\0" not in c}
    clean = {n: scrub(c.decode(errors="surrogateescape")).encode(errors="surrogateescape") for n, c in texts.items()}
    if clean == texts or len(texts) < len(files):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, content in clean.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        try:
            return case.with_program(strategy.load(replace(request, input=Path(folder, case.program.name))))
        except ReducerError:
            return None
