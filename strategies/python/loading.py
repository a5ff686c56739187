"""Read a script with the modules beside it, a notebook, or a folder."""

import ast
import atexit
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from reducer.contracts import ReducerError, read_text

from . import notebook
from .modules import imported_files
from .project import FOLDER, Project
from .script import Script, check

MOST_SCRIPT_BYTES = 2 << 20  # That is about 50,000 lines, and each candidate is printed and compiled whole.
MOST_NESTING = 200  # Printing takes three frames a level, of the thousand that Python allows.
MOST_FILES, MOST_FOLDER_BYTES = 20_000, 2 << 30  # Every run lays the files out afresh.
HELD_IN_MEMORY = 1 << 20  # Larger files are copied once, and linked into each run.
_MODULES = (".py", ".so")
_LEFT_OUT = {".git", ".hg", "__pycache__", "node_modules", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox"}


def load(path: Path) -> Script | Project:
    if path.is_dir():
        return _folder(path)
    text, written = notebook.convert(path) if path.suffix.lower() == ".ipynb" else (_source(path), {})
    entry = f"{FOLDER}/{path.stem}.py"
    scripts = {entry: _checked(text, path)}
    written = {f"{FOLDER}/{name}": text for name, text in written.items()}

    def beside(name: str) -> Path:
        return path.parent / name.removeprefix(f"{FOLDER}/")

    waiting = [entry]
    while waiting:
        file = waiting.pop()
        for name in imported_files(scripts[file].tree, file, lambda name: name in written or beside(name).is_file()):
            if name not in scripts:
                scripts[name] = _checked(written.get(name) or _module_source(beside(name)), beside(name))
                waiting.append(name)
    return Project(scripts, {}, entry) if len(scripts) > 1 else scripts[entry]


def _source(path: Path) -> str:
    if path.stat().st_size > MOST_SCRIPT_BYTES:
        raise ReducerError(
            f"{path} is over the limit of {MOST_SCRIPT_BYTES >> 20} MiB for one script; move its data out."
        )
    return read_text(path)


def _module_source(path: Path) -> str:
    """Unlike the input, a module may be empty."""
    return _source(path) if path.read_bytes().strip() else ""


def _checked(text: str, path: Path) -> Script:
    script = Script(text if text.endswith("\n") or not text else text + "\n")
    too_deep = ReducerError(f"{path} nests deeper than the limit of {MOST_NESTING} levels; split that expression.")
    try:
        level: list[ast.AST] = [script.tree]
        for _ in range(MOST_NESTING):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise too_deep
        check(script.text)
    except (RecursionError, MemoryError):
        raise too_deep from None
    except UnicodeError:
        raise ReducerError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except SyntaxError as error:
        raise ReducerError(
            f"{path} has a syntax error on line {error.lineno} ({error.msg}); mend it, or if the syntax is newer "
            "than the Python that runs reducer, install reducer under a newer one."
        ) from None
    return script


def _folder(folder: Path) -> Project:
    paths = _listed(folder)
    if len(paths) > MOST_FILES or sum(path.stat().st_size for path in paths) > MOST_FOLDER_BYTES:
        raise ReducerError(
            f"{folder} is over the limit of {MOST_FILES} files or {MOST_FOLDER_BYTES >> 30} GiB; "
            "give a smaller folder, or have git ignore its data."
        )
    scripts: dict[str, Script] = {}
    others: dict[str, bytes | Path] = {}
    for path in paths:
        name = f"{FOLDER}/{path.relative_to(folder).as_posix()}"
        if path.suffix == ".py" and (script := _script_or_none(path)):
            scripts[name] = script
        elif path.stat().st_size <= HELD_IN_MEMORY:
            others[name] = path.read_bytes()
        else:
            others[name] = Path(shutil.copyfile(path, Path(tempfile.mkdtemp(dir=_store())) / path.name))
    if not scripts:
        raise ReducerError(f"{folder} holds no Python file that can be read; give the file that fails.")
    return Project(scripts, others)


def _script_or_none(path: Path) -> Script | None:
    """A file that the failure never imports may be anything at all."""
    try:
        return Script(_checked(_module_source(path), path).text)  # A new script holds no tree in memory.
    except ReducerError:
        return None


def _listed(folder: Path) -> list[Path]:
    """What git ignores is left out, except for modules: a generated `_version.py` or a built extension is imported."""
    ignored, found = _ignored(folder), []
    for top, folders, files in os.walk(folder, followlinks=True):
        here = Path(top)
        folders[:] = [name for name in folders if not _is_left_out(here / name) and not _leads_back(here / name)]
        if here in ignored:
            folders[:] = [name for name in folders if any((here / name).glob("*.py"))]
            ignored.update(here / name for name in (*folders, *files))
        paths = (here / name for name in files if name not in _LEFT_OUT)
        found += [path for path in paths if (path not in ignored or path.suffix in _MODULES) and path.is_file()]
        if len(found) > MOST_FILES:
            break
    return sorted(found)


def _leads_back(link: Path) -> bool:
    """Following a link to a folder that holds it would never end."""
    return link.is_symlink() and any(above.resolve().is_relative_to(link.resolve()) for above in link.parents)


def _is_left_out(folder: Path) -> bool:
    """Version control, caches, environments, and bundles of earlier runs."""
    bundle = (folder / "report.json").exists() and (folder / "run.sh").exists()
    return folder.name in _LEFT_OUT or bundle or any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))


def _ignored(folder: Path) -> set[Path]:
    if not shutil.which("git"):
        return set()
    git = ["git", "-C", str(folder)]
    if not subprocess.run([*git, "check-ignore", "-q", "."], capture_output=True).returncode:
        return set()  # The user asked for this folder, though the repository around it ignores it whole.
    listing = subprocess.run([*git, "ls-files", "-zoi", "--exclude-standard", "--directory"], capture_output=True)
    return {folder / os.fsdecode(name) for name in listing.stdout.split(b"\0") if name}


@cache
def _store() -> str:
    folder = tempfile.mkdtemp(prefix="reducer-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
