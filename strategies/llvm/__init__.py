"""LLVM IR. LLVM's own llvm-reduce makes all but the last few edits."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reducer.contracts import Blame, Case, Program, ReducerError, Request, Session, Strategy, read_text

from ..common.flags import FLAGS
from ..common.lit import lit_test
from ..text import BYTE_ORDER_MARK, PASSES, refuse_if_huge
from . import llvm_reduce
from .polish import POLISH
from .program import MAGIC, Assembly, Bitcode

# These lines say where the module came from, or repeat what the code says. Other comments may be a test's RUN lines.
_REMARKS = re.compile(r"^(?:; ModuleID|source_filename|; Function Attrs).*\n|[ \t]+; preds = .*|^\n", re.MULTILINE)
_OP = re.compile(r"^ .*call .*@(llvm\.[\w.]+)|^ +%\S+ = (?:tail )?(\w+)", re.MULTILINE)
_TARGET = re.compile(r"^target .*\n", re.MULTILINE)


def _read(data: bytes) -> Program:
    if data.startswith(MAGIC):
        return Bitcode(data)
    return Assembly(_REMARKS.sub("", data.decode(errors="surrogateescape")), ".ll")


class LlvmStrategy(Strategy):
    flags = ()

    def claims(self, request: Request) -> int:
        return 10 if request.suffix in (".ll", ".bc") and request.input.is_file() else 0

    def load(self, request: Request) -> Program:
        with request.input.open("rb") as file:
            if file.read(4).startswith(MAGIC):
                return Bitcode(request.input.read_bytes())
        if request.suffix == ".bc":
            raise ReducerError(f"{request.input} is no LLVM bitcode; if it is textual IR, name it .ll.")
        refuse_if_huge(request)
        return Assembly(read_text(request.input, exact=True).removeprefix(BYTE_ORDER_MARK), ".ll")

    def blame(self, history: Sequence[Program], output: str) -> Blame:
        return Blame(tuple(intrinsic or op for intrinsic, op in _OP.findall(history[-1].listing()[0])))

    def regression_test(self, case: Case[Any], expected: str = "") -> tuple[str, bytes] | None:
        return lit_test(case, ";", expected)

    def empty(self, program: Program) -> Program | None:
        """The target stays, since a build may lack it. LLVM sets a target up only once it has a function for it."""
        targets = _TARGET.findall(program.text) if isinstance(program, Assembly) else []
        return Assembly("".join([*targets, "define void @f() {\n  ret void\n}\n"]), Path(program.name).suffix)

    def shrink(self, session: Session) -> None:
        self._disassemble(session)
        if not (tool := llvm_reduce.find_tool("llvm-reduce", session)):
            trouble = "it was not found beside the command's tool or on PATH"
        else:
            llvm_reduce.run(tool, session, _read, *llvm_reduce.COARSE)
            trouble = "" if llvm_reduce.run(tool, session, _read) else f"{tool} failed on this module"
        if trouble:
            session.left_out("llvm-reduce", trouble)
        elif session.careful and session.signature.kind in ("mismatch", "custom"):
            session.note("llvm-reduce may bring in undefined behaviour; check that the result has none.")
        is_text = isinstance(session.best.program, Assembly)
        session.search([FLAGS] if not is_text else PASSES if trouble else [*POLISH, FLAGS])

    def _disassemble(self, session: Session) -> None:
        """A report is better as text. A bug in reading bitcode does not survive that, and then the bitcode stays."""
        program = session.best.program
        if isinstance(program, Bitcode) and (tool := llvm_reduce.find_tool("llvm-dis", session)):
            done = subprocess.run([tool, "-", "-o", "-"], input=program.data, capture_output=True)
            if not done.returncode:
                session.attempt("text", session.best.with_program(_read(done.stdout)))
