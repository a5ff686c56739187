"""Drop whole functions from the text as given, before it is printed or parsed: that would take longer than the runs.

Tools indent what they print, so a function reaches from its header to the next closing brace at that depth. One that
another still names stays. What this misses, in a file written by hand, is left to the passes on the parsed module.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from reducer.contracts import Case, Session

from ...common.cutter import Cutter, Guess, Node, census, holding, named
from .. import clues, syntax
from ..functions import PRIVATE
from ..locations import without_suffixes, without_unused_aliases
from ..module import Source

WORTH_IT = 2000  # Fewer lines are parsed in the time of one run.
_MODULE = re.compile(r'(?:module\b|"builtin\.module").*\{\n')
_OP_NAME = re.compile(r'\n +(?:%[^=\n]*+= )?"?([\w.]+)')
_DEFINED = re.compile(r'sym_name = "([\w.$-]+)"|^[^@\n]*@([\w.$-]+)')


@dataclass(frozen=True, eq=False)
class Piece:
    text: str
    key: str | None = None  # This is its symbol, or None for what lies between symbols.
    reads = writes = ()

    @cached_property
    def has_body(self) -> bool:
        return bool(self.key) and self.text.count("\n") > 1

    @cached_property
    def bare(self) -> str:
        return without_suffixes(self.text)

    @cached_property
    def names(self) -> set[str]:
        return set(syntax.SYMBOL.findall(self.text)) - {self.key}

    @cached_property
    def kinds(self) -> set[str]:
        return set(_OP_NAME.findall(self.text))


@lru_cache(maxsize=2)
def outline(text: str) -> list[Piece]:
    """The whole text, cut around the symbols of its outermost module."""
    first = re.search(r"^(?![#!/\s]).*\n", text, re.MULTILINE)
    pad = "  " if first and _MODULE.fullmatch(first[0]) else ""
    within = rf"(?>(?:(?:{pad}(?:[ ^].*|\}}.*\{{))?\n)*){pad}\}}.*\n"
    pieces, position = [], 0
    for hit in re.finditer(rf'^{pad}([\w"].*)\n(?:(?<=\{{\n)({within}))?', text, re.MULTILINE):
        closing = hit[2][hit[2].rfind("\n", 0, -1) :] if hit[2] else ""
        named = _DEFINED.search(hit[1] + closing) if hit[2] or not hit[1].endswith("{") else None
        if named:
            pieces += [Piece(text[position : hit.start()]), Piece(hit[0], f"@{named[1] or named[2]}")]
            position = hit.end()
    return [*pieces, Piece(text[position:])]


def functions(source: Source) -> list[Piece]:
    """The largest first: without them a run is cheap, and a small function makes the better start."""
    found = sorted((piece for piece in outline(source.text) if piece.has_body), key=lambda piece: -len(piece.text))
    return found if len(found) > 1 else []


def is_worth_it(source: Source) -> bool:
    return source.stats.lines >= WORTH_IT and bool(functions(source))


def without(source: Source, symbols: Iterable[str]) -> Source:
    """The declarations that only they named go too. The functions that only they called become public."""
    pieces = outline(source.text)
    by_symbol = {piece.key: piece for piece in pieces}
    named = {name for piece in pieces for name in piece.names}
    going = {*symbols, *(name for name in named if name in by_symbol and not by_symbol[name].has_body)}
    kept = [piece for piece in pieces if piece.key not in going]
    for piece in kept:
        kept += [by_symbol[name] for name in piece.names & going]
        going -= piece.names
    orphans = named.difference(*(piece.names for piece in kept))
    orphans -= {piece.key for piece in kept if piece.text.count("\n") <= 2}  # A declaration cannot be public.
    left = (piece for piece in pieces if piece.key not in going)
    texts = (PRIVATE.sub("", piece.bare, 1) if piece.key in orphans else piece.bare for piece in left)
    return replace(source, content=without_unused_aliases("".join(texts)))


def _blamed(source: Source, output: str) -> list[tuple[Piece, int]]:
    """The piece of each line that the error points at, and that line's position in it."""
    lines, found, first = clues.error_lines(source.name, output), [], 1
    for piece in outline(source.text) if lines else ():
        end = first + piece.text.count("\n")
        found += [(piece, line - first) for line in lines if first <= line < end]
        first = end
    return found


def blames_the_same_lines(session: Session) -> Callable[[Case[Any], str], bool] | None:
    """A candidate's error must be one of those that the input has."""

    def places(source: Source, output: str) -> set[tuple[str | None, int]]:
        return {(piece.key, line) for piece, line in _blamed(source, output) if piece.has_body}

    known = places(session.best.program, session.output) if session.signature.kind == "diagnostic" else None
    return (lambda case, output: bool(places(case.program, output) & known)) if known else None


def located(case: Case[Source], functions: Sequence[Piece], session: Session) -> list[Piece]:
    blamed = [piece for piece, _ in _blamed(case.program, session.output) if piece.has_body]
    return sorted(blamed, key=lambda piece: len(piece.text))[:1]


def rarest(case: Case[Source], functions: Sequence[Piece], session: Session) -> list[Node]:
    counts = census(functions)
    least = min(counts.values(), default=0)
    return holding(functions, {kind for kind, count in counts.items() if count == least})


def _drop(case: Case[Source], symbols: Sequence[str], session: Session) -> Case[Source] | None:
    everything = len(symbols) == len(functions(case.program))
    return None if everything else case.with_program(without(case.program, symbols))


_CUTTER = Cutter(functions, _drop)
PASSES = (_CUTTER.slicing(Guess(located), Guess(named), Guess(rarest), least=3), _CUTTER.halving("functions", True))
