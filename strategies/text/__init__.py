"""Any text: lines, bracket groups, tokens."""

from reducer.contracts import Program, ReducerError, Request, Session, Strategy, read_text

from ..common.flags import FLAGS
from .passes.brackets import BRACKETS
from .passes.elements import ELEMENTS
from .passes.lines import LINES
from .passes.tokens import TOKENS
from .program import Text

LARGEST_INPUT, MOST_LINES = 4 << 30, 12_000_000
PASSES = (LINES, ELEMENTS, FLAGS, BRACKETS, TOKENS)


def refuse_if_huge(request: Request) -> None:
    if request.input.stat().st_size > LARGEST_INPUT:
        raise ReducerError(f"{request.input} is larger than the limit of {LARGEST_INPUT >> 30} GiB for text.")
    with request.input.open("rb") as file:
        lines = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b""))
    if lines > MOST_LINES:
        raise ReducerError(f"{request.input} has {lines:,} lines, and the limit is {MOST_LINES:,}.")


class TextStrategy(Strategy):
    flags = ()

    def claims(self, request: Request) -> int:
        return int(request.input.is_file())

    def load(self, request: Request) -> Program:
        refuse_if_huge(request)
        return Text(read_text(request.input), request.suffix)

    def empty(self, program: Program) -> Program:
        assert isinstance(program, Text)
        return Text("", program.suffix)

    def shrink(self, session: Session) -> None:
        session.search(PASSES)
