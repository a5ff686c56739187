"""Reads the command line of a compiler that a job runs as a child, and makes a recording of it."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .. import plugins
from ..bundle.layout import is_reserved
from ..contracts import INPUT
from ..contracts.recording import INDEX
from .spool import PYTHON_FILE
from .tracer import LARGEST_INPUT

_EXTENSION = re.compile(r"\.[a-z+]{1,5}")  # What `mktemp` puts after a dot is longer.
_OUTPUT = re.compile(r"--?(?:o|output(?:-file)?)")
_NAMED_FILE = re.compile(r"(.*[=@])?(.*)", re.DOTALL)


@dataclass(frozen=True)
class CompilerCall:
    words: tuple[str, ...]  # The input is `{}`, unless the compiler reads standard input.
    folder: Path
    source: Path | None  # It is None where the input comes through a pipe.
    suffix: str
    env: Mapping[str, str]

    @classmethod
    def of(cls, tool: Path, arguments: list[str], folder: Path, stdin: str, env: Mapping[str, str]) -> Self | None:
        """None unless this is the tool of a back end, on a program that the back end can shrink."""
        if not (suffixes := suffixes_of(tool.name)):
            return None
        arguments, given = _without_output(arguments), dict[Path, int]()
        for at, word in enumerate(arguments):
            if not word.startswith("-") and os.path.isfile(folder / word):
                given[folder / word] = at
        known = [path for path in given if path.suffix in suffixes]
        unnamed = [path for path in given if not _EXTENSION.fullmatch(path.suffix)]
        source = max(known or unnamed, key=os.path.getsize, default=None)
        if source:
            arguments[given[source]] = INPUT
        elif given or not (stdin.startswith("pipe:") or os.path.isfile(stdin)):
            return None
        else:
            source = Path(stdin) if os.path.isfile(stdin) else None
            arguments = [INPUT, *(word for word in arguments if word != "-")]
        prefixes = tuple(prefix for backend in plugins.backends() for prefix in backend.variables)
        steering = {name: value for name, value in env.items() if name.startswith(prefixes) and "/" not in value}
        suffix = source.suffix if source and source.suffix in suffixes else suffixes[0]
        name = tool.name if shutil.which(tool.name) == str(tool) else str(tool)
        return cls((name, *arguments), folder, source, suffix, steering)

    def recording(self, piped: bytes) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Its index and its files. Other files that it names come along, as they may be temporary too."""
        files, words = dict[str, bytes](), list(self.words)
        for at, word in enumerate(words[1:], 1):
            hit = _NAMED_FILE.fullmatch(word)
            if hit and os.path.isfile(path := self.folder / hit[2]):
                is_taken = path.name in files or is_reserved(path.name) or path.name in (INDEX, PYTHON_FILE)
                name = f"file{at}{path.suffix}" if is_taken else path.name
                if ".so" in path.suffixes or os.access(path, os.X_OK):  # A plug-in is part of the toolchain.
                    name = str(path)
                else:
                    files[name] = _read(path)
                words[at] = (hit[1] or "") + name
        program = {"file": f"program-0{self.suffix}", "words": words, "files": list(files)}
        files[f"program-0{self.suffix}"] = _read(self.source) if self.source else piped
        return {"programs": [program], "env": dict(self.env)}, files


def suffixes_of(tool: str) -> tuple[str, ...]:
    readers = (each for backend in plugins.backends() for each in backend.compilers.items())
    return tuple(suffix for pattern, suffixes in readers if re.fullmatch(pattern, tool) for suffix in suffixes)


def _without_output(arguments: list[str]) -> list[str]:
    """The place for the result may be gone, and a run could not write there."""
    kept = list(arguments)
    for at, word in enumerate(arguments):
        flag, equals, _ = word.partition("=")
        if _OUTPUT.fullmatch(flag) and equals:
            kept[at] = f"{flag}={os.devnull}"
        elif _OUTPUT.fullmatch(flag) and at + 1 < len(arguments):
            kept[at + 1] = os.devnull
    return kept


def _read(path: Path) -> bytes:
    if path.stat().st_size > LARGEST_INPUT:
        raise OSError(f"{path} is too large to record")
    return path.read_bytes()
