"""Graphs of a superoptimizer: as JSON, or recorded from a script that builds one with Mirage."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reducer.contracts import Case, Program, Request, Session, Strategy, Variant

from ..python import PythonStrategy

HEAD_BYTES = 2 << 20
_GRAPH = re.compile(rb'"reducer-graph"|"op_type"\s*:\s*"kn_|"input_tensors"')
_MIRAGE = re.compile(rb"\b(?:import|from) +(?:\w+ *, *)*mirage\b")
_IMPORT = re.compile(rb"\b(?:import|from) +(\w+)")


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


class GraphStrategy(Strategy):
    flags, unit = ("target",), "op"

    def claims(self, request: Request) -> int:
        if request.suffix == ".json" and request.input.is_file():
            return 10 if not request.words or _GRAPH.search(_head(request.input)) else 0
        text = _head(request.input) if request.suffix in (".py", ".ipynb") else b""
        beside = (_head(request.input.with_name(f"{name.decode()[:200]}.py")) for name in set(_IMPORT.findall(text)))
        return 20 if _MIRAGE.search(text) or any(map(_MIRAGE.search, beside)) else 0

    def load(self, request: Request) -> Program:
        from .loading import load_json, load_own_script

        if request.suffix == ".json":
            return load_json(request)
        return load_own_script(request.input) or PythonStrategy().load(request)

    def shrink(self, session: Session) -> None:
        from .plan import shrink

        shrink(session)

    def empty(self, program: Program) -> Program | None:
        from .program import GraphProgram

        return program.emptied() if isinstance(program, GraphProgram) else PythonStrategy().empty(program)

    def companions(self, case: Case[Any]) -> Mapping[str, bytes]:
        from .program import GraphProgram

        return case.program.companions() if isinstance(case.program, GraphProgram) else {}

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        from .program import GraphProgram
        from .variants import variants

        return variants(case) if isinstance(case.program, GraphProgram) else PythonStrategy().variants(case)
