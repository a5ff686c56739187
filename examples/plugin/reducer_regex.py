"""A plug-in from outside the package: shrinks a `.regex` file that Python's `re` cannot compile."""

from collections.abc import Sequence
from dataclasses import dataclass

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Oracle,
    Pass,
    Program,
    Request,
    Session,
    Strategy,
    TextProgram,
    read_text,
)


@dataclass(frozen=True)
class Pattern(TextProgram):
    branches: tuple[str, ...]
    name = "repro.regex"

    @property
    def text(self) -> str:
        return "|".join(self.branches) + "\n"

    @property
    def units(self) -> int:
        return len(self.branches)


def list_branches(case: Case[Pattern], session: Session) -> list[str]:
    return list(dict.fromkeys(case.program.branches))


def drop_branches(case: Case[Pattern], gone: Sequence[str], session: Session) -> Case[Pattern]:
    return case.with_program(Pattern(tuple(each for each in case.program.branches if each not in gone)))


class RegexStrategy(Strategy):
    def claims(self, request: Request) -> int:
        return 10 if request.suffix == ".regex" else 0

    def load(self, request: Request) -> Program:
        return Pattern(tuple(read_text(request.input).strip().split("|")))

    def shrink(self, session: Session) -> None:
        session.search([Pass("branches", list_branches, drop_branches)])


class RegexOracle(Oracle):
    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 10 if isinstance(program, Pattern) else 0

    def command(self, program: Program) -> Command:
        driver = b"import re, sys\nre.compile(open(sys.argv[1]).read())\n"
        return Command((PYTHON, "compile.py", INPUT), drivers={"compile.py": driver})
