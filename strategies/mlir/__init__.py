"""MLIR of any dialect, with no MLIR build of our own."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reducer.contracts import Case, Program, Provenance, Request, Session, Strategy, Variant

SUFFIXES = (".mlir", ".ttir", ".ttgir", ".mlirbc")
LOG_SUFFIXES = (".log", ".txt", ".out", ".err", ".md", "")
BYTECODE_MAGIC = b"ML\xefR"


def _is_bytecode(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == BYTECODE_MAGIC


class MlirStrategy(Strategy):
    flags = ()

    def __init__(self) -> None:
        self._printed: dict[str, str | None] = {}  # the generic form, by the digest of its case

    def claims(self, request: Request) -> int:
        if not request.input.is_file():
            return 0
        if request.suffix in SUFFIXES or _is_bytecode(request.input):
            return 10
        from .loading import is_log_with_ir

        return 5 if request.suffix in LOG_SUFFIXES and is_log_with_ir(request) else 0

    def load(self, request: Request) -> Program:
        from . import loading
        from .module import Bytecode

        if _is_bytecode(request.input):
            return Bytecode(request.input)
        return loading.from_file(request) if request.suffix in SUFFIXES else loading.from_crash_log(request)

    def provenance(self, program: Program) -> Provenance | None:
        return getattr(program, "provenance", None)

    def empty(self, program: Program) -> Program:
        from .module import Source

        return Source("", Path(program.name).suffix)

    def prepare(self, case: Case[Any], oracle: object) -> None:
        from .stages import printed_ahead

        self._printed = printed_ahead(case, oracle)

    def shrink(self, session: Session) -> None:
        from .stages import shrink

        shrink(session, self._printed)

    def companions(self, case: Case[Any]) -> Mapping[str, bytes]:
        from .lit import lit_test

        return lit_test(case)

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        from .module import Source
        from .variants import variants

        return variants(case) if isinstance(case.program, Source) else ()
