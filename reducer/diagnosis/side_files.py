"""Finds the user's files that a command may read, so that each run has its own copy of them.

A run happens in a scratch folder. Whatever the command, the input or another such file mentions by name is laid out
there as it lies beside the user. The search later drops what is not needed.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ..bundle.folder import is_bundle, is_reserved
from ..contracts import INPUT, Files, Request

EDGE = 1 << 20  # Of a long text only this much of each end is read, since includes and settings stand there.
SMALL = 1 << 20  # A larger file stays on disk.
MOST_FILES, MOST_BYTES = 2000, 1 << 28  # A larger folder is linked, and not copied.
_NAME = re.compile(r"[\w.+@*-]+")
# In a program, a plain word is taken for a file's name only beside a quote or a slash.
_QUOTED = re.compile(r"""(?<=["'/<])[\w.+@*-]+|(?<![\w.+@*-])[\w.+@*-]+(?=/)""")
_IMPORTED = re.compile(r"^\s*(?:from|import) +(\w+)", re.MULTILINE)


def gather(words: Iterable[str], texts: Iterable[bytes], roots: Iterable[Path], request: Request) -> dict[str, Path]:
    """The entries of `roots` that are mentioned, by their relative names.

    The input stays out, and so do the `--writable` folders, which all runs are meant to share.
    """
    source, shared = request.input, {Path(os.path.abspath(path)) for path in request.options.writable}
    listed = (root / name for root in reversed(list(roots)) for name in _listing(root))
    entries = {path.name: path for path in listed if path not in shared}
    wanted = {name for text in texts for name in _mentions(_edges(text))}
    pending: list[Path] = []
    for word in (word.partition(f"{INPUT}/")[0] for word in words):  # What follows that lies within the input.
        wanted |= {*_NAME.findall(word), *(flag[2:] for flag in _NAME.findall(word) if flag.startswith("-"))}
        pending += [Path(word)] if os.path.isabs(word) and os.path.isfile(word) else []
    found: dict[str, Path] = {}
    while wanted or pending:
        for name in sorted(_matching(wanted, entries)):
            files = dict(_files(name, entries.pop(name), source))
            found |= files
            pending += islice(files.values(), 50)
        wanted = {name for path in pending for name in _mentions_in(path)}
        pending = []
    return found


def loaded(paths: dict[str, Path]) -> Files:
    """An executable stays on disk too, so that its copies keep their mode."""

    def is_small(path: Path) -> bool:
        return path.is_file() and path.stat().st_size <= SMALL and not is_binary_tool(path)

    return {
        name: b"" if not path.exists() else path.read_bytes() if is_small(path) else path
        for name, path in paths.items()
    }


def is_binary_tool(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _listing(root: Path) -> list[str]:
    return [name for name in os.listdir(root) if not is_reserved(name)] if os.access(root, os.R_OK) else []


def _matching(wanted: set[str], entries: dict[str, Path]) -> set[str]:
    patterns = [name for name in wanted if "*" in name and re.search(r"\w\w", name)][:20]
    return {name for name in entries if name in wanted or any(Path(name).match(each) for each in patterns)}


def _edges(text: bytes) -> str:
    return "" if b"\0" in text[:EDGE] else (text[:EDGE] + b"\n" + text[EDGE:][-EDGE:]).decode(errors="replace")


def _mentions(text: str) -> set[str]:
    return {*_QUOTED.findall(text), *(name for name in set(_NAME.findall(text)) if "." in name.strip("."))}


def _mentions_in(path: Path) -> set[str]:
    if not path.is_file() or path.stat().st_size > SMALL or not os.access(path, os.R_OK):
        return set()
    text = _edges(path.read_bytes())
    if path.suffix == ".py":
        return _mentions(text) | {name + suffix for name in _IMPORTED.findall(text) for suffix in ("", ".py")}
    return set(_NAME.findall(text))


def _files(name: str, path: Path, source: Path) -> Iterator[tuple[str, Path]]:
    if is_bundle(path) or path == source or name == ".git" or not os.access(path, os.R_OK):
        return
    is_large = (path / "pyvenv.cfg").exists()
    walked = (Path(parent, file) for parent, _, files in os.walk(path, followlinks=True) for file in files or [".keep"])
    files = list(islice(walked, MOST_FILES)) if path.is_dir() and not is_large else [path]
    if len(files) == MOST_FILES or sum(each.stat().st_size for each in files if each.exists()) > MOST_BYTES:
        files = [path]
    for file in files:
        # The modules of a project are the program itself.
        is_program = file == source or (file.suffix in (".py", ".pyc") and file.is_relative_to(source))
        is_readable = (file.is_file() or file.is_dir()) and os.access(file, os.R_OK)
        if not is_program and "__pycache__" not in file.parts and (is_readable or file.name == ".keep"):
            yield str(name / file.relative_to(path)), file
