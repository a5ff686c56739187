"""The bundle's folder: one writer at a time, and changes that happen whole or not at all."""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..contracts import Files, ReducerError
from .sharing import LOCAL, UNSHARED, shareable

_MARK = f"{LOCAL}/reducer.lock"


def is_reserved(name: str) -> bool:
    """Whether a bundle has its own use for this name."""
    own = ("run.sh", "crash.log", "issue.md", "report.json", "ir", *UNSHARED)
    return name in own or bool(re.match(r"repro(?![a-z])|requirements(?:-against)?\.txt$", name))


def is_bundle(path: Path) -> bool:
    return (path / _MARK).is_file() or ((path / "report.json").is_file() and (path / "run.sh").is_file())


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._staged, self._committed = path / LOCAL / "staged", path / LOCAL / "committed"

    def commit(self, files: Files, remove: Iterable[str] = (), verbatim: Collection[str] = ()) -> None:
        """Write everything aside, then move it in. A kill between the moves is mended when the bundle is next held.

        Shared files are scrubbed on the way, except for those in `verbatim`.
        """
        shutil.rmtree(self._staged, ignore_errors=True)
        try:
            self._staged.mkdir()
            for number, (name, content) in enumerate(files.items()):
                write(self._staged / str(number), shareable(name, content, verbatim))
            plan = {"write": list(files), "remove": [name for name in remove if name not in files]}
            (self._staged / "plan").write_text(json.dumps(plan))
        except OSError as error:
            shutil.rmtree(self._staged, ignore_errors=True)
            raise ReducerError(
                f"{self.path} cannot be written ({error.strerror}); it keeps the last result that could be saved."
            ) from None
        self._staged.rename(self._committed)
        self.recover()

    def recover(self) -> None:
        with suppress(FileNotFoundError):
            plan = json.loads((self._committed / "plan").read_text())
            for number, name in enumerate(plan["write"]):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):
                    os.replace(self._committed / str(number), self.path / name)
            for name in plan["remove"]:
                self._remove(self.path / name)
        shutil.rmtree(self._committed, ignore_errors=True)

    def move_to(self, other: Path) -> None:
        """Move the bundle into a new folder. This one stays, empty and locked."""
        (other / LOCAL).mkdir(parents=True)
        for path in (*self.path.iterdir(), *(self.path / LOCAL).iterdir()):
            if (name := str(path.relative_to(self.path))) not in (LOCAL, _MARK):
                shutil.move(path, other / name)

    def _remove(self, path: Path) -> None:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        for parent in path.relative_to(self.path).parents[:-1]:
            with suppress(OSError):
                (self.path / parent).rmdir()


def write(path: Path, content: bytes | Path) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
        if content.startswith(b"#!"):
            path.chmod(0o755)
    elif content.is_dir():  # A folder that is too large to copy stays where it is.
        path.symlink_to(content.resolve())
    else:
        shutil.copyfile(content, path)
        path.chmod(0o755 if os.access(content, os.X_OK) else 0o644)


@contextmanager
def hold(path: Path, mark: str = _MARK) -> Iterator[Folder]:
    """Lock a bundle, or the kind of folder that `mark` stands for. One that is left empty is removed again."""
    try:
        is_ours = is_bundle(path) if mark == _MARK else (path / mark).is_file() or (path / "bugs.json").is_file()
        if path.exists() and not is_ours and (not path.is_dir() or any(path.iterdir())):
            kind = "a bundle" if mark == _MARK else "the result of a triage"
            raise ReducerError(f"{path} exists and is not {kind}; choose another folder with -o.")
        made = not path.exists()
        (path / LOCAL).mkdir(parents=True, exist_ok=True)
        lock = (path / mark).open("a")
    except OSError as error:
        raise ReducerError(f"{path} cannot be written: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ReducerError(f"Another reducer is at work on {path}; wait for it, or choose another -o.") from None
        folder = Folder(path)
        try:
            folder.recover()
            yield folder
        finally:
            folder.recover()
            if os.listdir(path) == [LOCAL] and not (path / LOCAL / "runs").exists():
                shutil.rmtree(path if made else path / LOCAL)
