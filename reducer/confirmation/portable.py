"""Makes a result stand on its own and travel. Each change is kept only if the result still fails alike."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import plugins
from ..bundle.folder import is_reserved
from ..contracts import Case, ReducerError, TextProgram
from ..contracts.privacy import scrub
from ..diagnosis import side_files
from ..diagnosis.workbench import Workbench
from ..search.session import ShrinkSession
from ..search.side_session import SIDE_FILES, SideSession

LARGEST_SCRUBBED = 1 << 22
MOST_SHRUNK = 8  # Of more side files, only the largest are shrunk.
ABSOLUTE = re.compile(r"(?:(?<![\w.}/$:-])|(?<=-[IL]))(?:/[\w.+@-]+){2,}")
_OF_THE_SYSTEM = ("/usr/", "/bin/", "/sbin/", "/lib", "/dev/", "/proc/", "/sys/", "/etc/", "/nix/", "/opt/")


def is_users(path: str, python: str) -> bool:
    """Whether this is a file or folder of the user's own, which another machine would not have."""
    toolchains = (os.path.dirname(os.path.dirname(python)).rstrip("/") or "/usr", sys.base_prefix)
    return os.path.exists(path) and not path.startswith((*_OF_THE_SYSTEM, *(f"{each}/" for each in toolchains)))


def shrink_side_files(bench: Workbench, session: ShrinkSession) -> bool:
    """Bring in what the command names elsewhere, drop what is not read, and shrink the rest. Whether any shrank."""
    packed = _packed(session.best, bench)
    if packed and not session.attempt("drivers", packed):
        session.note("run.sh needs files outside the bundle; they do not work when copied into it.")
    session.attempt("drivers", _without_unnamed_drivers(session.best))
    if not session.best.command.data:
        return False
    everything = list(session.best.command.data)
    if not session.attempt(SIDE_FILES.name, SIDE_FILES.apply(session.best, everything, session)):
        session.search([SIDE_FILES])
    before = session.best
    texts = {name: each for name, each in before.command.data.items() if isinstance(each, bytes) and each.strip()}
    for name in sorted(texts, key=lambda name: -len(texts[name]))[:MOST_SHRUNK]:
        # A script may be the test itself, which shrinks to one that always fails.
        if not name.endswith((".py", ".sh")) and not texts[name].startswith(b"#!"):
            with suppress(ReducerError):
                _shrink_one(name, texts[name], bench, session)
    return session.best.digest != before.digest


def _without_unnamed_drivers(case: Case[Any]) -> Case[Any]:
    """An edit may have removed the last use of a file that the back end added, such as a recorded tensor."""
    texts = [
        os.fsencode(" ".join(case.command.line)),
        *(each for each in case.files.values() if isinstance(each, bytes)),
    ]
    named = (name for name in case.command.drivers if any(os.fsencode(Path(name).stem) in text for text in texts))
    return case.with_command(drivers={name: case.command.drivers[name] for name in named})


def _shrink_one(name: str, content: bytes, bench: Workbench, session: ShrinkSession) -> None:
    path = bench.scratch() / f"side{Path(name).suffix}"
    path.write_bytes(content)
    request = replace(bench.request, input=path, words=(), options=replace(bench.request.options, inputs=None))
    strategy = max((kind() for kind in plugins.load("strategies").values()), key=lambda each: each.claims(request))
    if b"\0" not in content and isinstance(program := strategy.load(request), TextProgram):
        strategy.shrink(SideSession(session, name, program))


def _packed(case: Case[Any], bench: Workbench) -> Case[Any] | None:
    """The case with a copy of each script, file and folder that its command names by an absolute path."""
    words, tool = list(case.command.line), len(case.command.wrapper)
    drivers, data = dict(case.command.drivers), dict(case.command.data)
    for at, word in enumerate(words):
        for path in map(Path, [word] if os.path.isabs(word) and os.path.exists(word) else ABSOLUTE.findall(word)):
            if not is_users(str(path), bench.request.python) or not os.access(path, os.R_OK):
                continue
            is_script = str(path) == word and path.is_file() and path.stat().st_size <= side_files.SMALL
            if path.is_file() and side_files.is_binary_tool(path):
                continue
            taken = is_reserved(path.name) or path.name in drivers or path.name.startswith("-")
            name = f"driver{at}_{path.name}" if taken else path.name
            if is_script and (at in (0, tool) or path.suffix in (".py", ".sh") or os.access(path, os.X_OK)):
                drivers[name] = _scrubbed(path.read_bytes())
                data.pop(name, None)
                data |= side_files.loaded(side_files.gather([word], (), [path.parent], bench.request))
                data = {key: each for key, each in data.items() if key not in drivers}
            else:
                found = side_files.gather([path.name], (), [path.parent], bench.request)
                data |= side_files.loaded(found)
                name = "./" * (path.is_file() and os.access(path, os.X_OK)) + path.name if found else str(path)
            words[at] = f"./{name}" if at in (0, tool) and is_script else words[at].replace(str(path), name)
    changes = {"wrapper": tuple(words[:tool]), "words": tuple(words[tool:]), "drivers": drivers, "data": data}
    return case.with_command(**changes) if tuple(words) != case.command.line else None


def _scrubbed(content: Any) -> Any:
    if not isinstance(content, bytes) or len(content) > LARGEST_SCRUBBED or b"\0" in content:
        return content
    return scrub(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def remove_private_names(bench: Workbench, session: ShrinkSession) -> None:
    case = session.best
    files, data = (
        {name: _scrubbed(each) for name, each in part.items()} for part in (case.program.files, case.command.data)
    )
    with suppress(ReducerError):
        clean = case.with_program(bench.load(case.program.name, files)) if files != case.program.files else case
        if session.attempt("private names", clean.with_command(data=data)):
            return
    session.note("The reproducer needs a private path or name to fail; read it before you share it.")
