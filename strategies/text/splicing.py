"""Makes a pass out of a function that finds spans of a text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from reducer.contracts import Case, Pace, Pass, Session

from .program import Span, Splice, Text, spliced, splices


def text_pass(name: str, find: Callable[[str], Iterable[Span]], pace: Pace = Pace.HALVE) -> Pass[Text, Splice]:
    def edits(case: Case[Text], session: Session) -> list[Splice]:
        return list(splices(case.program.text, find(case.program.text)))

    def apply(case: Case[Text], chosen: Sequence[Splice], session: Session) -> Case[Text]:
        return case.with_program(replace(case.program, content=spliced(case.program.text, chosen)))

    return Pass(name, edits, apply, pace)
