"""A program that torch.export saved as a `.pt2` file. It is shrunk as the script of the graph that fails."""

import zipfile
from pathlib import Path
from typing import Any

from reducer.contracts import Files, Program, ReducerError, Request, Session, Stats

from . import PythonStrategy


class Exported(Program):
    """Only the toolchain can read the archive, since its parts are pickles and its format changes between releases."""

    def __init__(self, path: Path) -> None:
        self._path, self._bytes = path, path.stat().st_size

    @property
    def name(self) -> str:
        return "repro.pt2"

    @property
    def files(self) -> Files:
        return {self.name: self._path}

    @property
    def size(self) -> tuple[Any, ...]:
        return (self._bytes,)

    @property
    def stats(self) -> Stats:
        return Stats(self._bytes, 0, 1)

    def listing(self) -> tuple[str, str]:
        return f"an exported program of {self._bytes} bytes", "text"


class ExportedStrategy(PythonStrategy):
    def claims(self, request: Request) -> int:
        return 10 if request.suffix == ".pt2" else 0

    def load(self, request: Request) -> Program:
        if request.suffix != ".pt2":
            return super().load(request)
        if not zipfile.is_zipfile(request.input):
            raise ReducerError(f"{request.input} is not a zip archive, so torch.export.save did not write it.")
        return Exported(request.input)

    def shrink(self, session: Session) -> None:
        if isinstance(session.best.program, Exported):
            session.note("No graph of the exported program fails alike as a script, so the file stays as it is.")
        else:
            super().shrink(session)

    def empty(self, program: Program) -> Program | None:
        return None if isinstance(program, Exported) else super().empty(program)
