"""Turns what the user typed into a Request, and refuses what cannot work."""

import os
import re
import shlex
import shutil
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import plugins
from ..contracts import INPUT, PYTHON, Options, ReducerError, Request
from ..contracts.options import search_path
from ..toolchains import environments

_PYTHON_NAME = re.compile(r"python[\d.]*")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_PRIVATE = re.compile(r"TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY$|CACHE_DIR$|_HOME$")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", re.IGNORECASE)


def make_request(path: str | Path, command: str | Sequence[str | Path] | None, options: Options) -> Request:
    source = Path(os.path.abspath(path))
    _check_readable(source, str(path))
    for name in ("jobs", "timeout", "budget"):
        if (value := getattr(options, name)) is not None and not value > 0:
            raise ReducerError(f"--{name} must be more than 0.")
    if options.match and options.test:
        raise ReducerError("--match and --test each replace the signature; give one of them.")
    words, named = normalise(command, source)
    if callable(options.oracle):
        named = sys.executable  # it is pickled for this interpreter
    python = environments.interpreter(options.python or named, options.with_)
    require_tool(words, python, "if a package installs it, name the toolchain with --python or --with")
    return Request(
        source, words, python, options, good_toolchain(options), _steering_variables(), against_toolchain(options)
    )


def require_tool(words: Sequence[str], python: str, advice: str) -> None:
    if words and words[0] != PYTHON and INPUT not in words[0] and not shutil.which(words[0], path=search_path(python)):
        raise ReducerError(f"The command {words[0]!r} was not found, or is not executable; {advice}.")


def against_toolchain(options: Options) -> str | None:
    named = options.against_python or options.against_with
    return environments.interpreter(options.against_python, options.against_with) if named else None


def good_toolchain(options: Options) -> str | None:
    named = options.good_python or options.good_with
    return environments.interpreter(options.good_python, options.good_with) if named else None


def _steering_variables() -> dict[str, str]:
    """The user's variables that some back end reads. Those that the failure needs end in `run.sh`."""
    prefixes = tuple(prefix for backend in plugins.backends() for prefix in backend.variables)
    named = (name for name in sorted(os.environ) if name.startswith(prefixes) and name not in plugins.fixed_variables())
    return {name: os.environ[name] for name in named if not _PRIVATE.search(name)}


def _check_readable(source: Path, shown: str) -> None:
    try:
        status = source.stat()
        if stat.S_ISREG(status.st_mode):
            source.open("rb").close()
    except OSError as error:
        raise ReducerError(f"{shown} cannot be read: {error.strerror}.") from None
    if not stat.S_ISDIR(status.st_mode) and not stat.S_ISREG(status.st_mode):
        raise ReducerError(f"{shown} is a pipe or a device; save it to a file first.")
    if source.is_file() and not status.st_size:
        raise ReducerError(f"{shown} is empty.")


def normalise(command: str | Sequence[str | Path] | None, source: Path) -> tuple[tuple[str, ...], str | None]:
    """The command as it can run in any folder, and the interpreter that it names."""
    try:
        words = shlex.split(command) if isinstance(command, str) else [str(word) for word in command or ()]
    except ValueError as error:
        raise ReducerError(f"The command cannot be split into words: {error}.") from None
    if not words:
        return (), None
    if _ASSIGNMENT.fullmatch(words[0]):
        raise ReducerError(f"Set {words[0].partition('=')[0]} before `reducer`, not after `--`.")
    tool, arguments = words[0], [_relocated(word, source) for word in words[1:]]
    found = tool if INPUT in tool else shutil.which(tool)
    if not found and "/" in tool:
        raise ReducerError(f"The command {tool!r} was not found, or is not executable.")
    if not any(INPUT in word for word in (tool, *arguments)):
        raise ReducerError("The command does not name the input; put {} where it goes.")
    if tool == PYTHON or _PYTHON_NAME.fullmatch(os.path.basename(tool)):
        return (PYTHON, *arguments), found
    if tool == "pytest" or tool.endswith("/pytest"):
        beside = Path(found or "").with_name("python")
        return (PYTHON, "-m", "pytest", *arguments), str(beside) if beside.exists() else None
    return (os.path.abspath(tool) if "/" in tool and INPUT not in tool else tool, *arguments), None


def _relocated(word: str, source: Path) -> str:
    flag, equals, value = word.partition("=") if word.startswith("-") and "=" in word else ("", "", word)
    name, colons, test = value.partition("::")
    if INPUT in word or not name or not os.path.exists(name):
        return word
    path = Path(os.path.abspath(name))
    if path.resolve() == source.resolve():
        return f"{flag}{equals}{INPUT}{colons}{test}"
    # A plain word such as `build` or `test` may well name a folder by chance.
    if not re.search(r"[./]", name):
        return word
    inside = source.is_dir() and path.is_relative_to(source)
    return f"{flag}{equals}{f'{INPUT}/{path.relative_to(source)}' if inside else path}{colons}{test}"


def size_in_bytes(size: int | str) -> int:
    parsed = _SIZE.fullmatch(str(size).strip())
    if not parsed or not float(parsed[1]):
        raise ReducerError(f"--memory takes a size such as 500M or 4G, not {size!r}.")
    return int(float(parsed[1]) * (1 << 10 * " kmgt".index(parsed[2].lower() or " ")))
