"""Drop whole functions from the text as given, before it is printed or parsed: that would take longer than the runs.

Tools indent what they print, so a function reaches from its header to the next closing brace at that depth. One that
another still names stays. What this misses, in a file written by hand, is left to the passes on the parsed module.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from reducer.contracts import Case, Pace, Pass, Session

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
    symbol: str | None = None  # None for what lies between symbols

    @cached_property
    def has_body(self) -> bool:
        return bool(self.symbol) and self.text.count("\n") > 1

    @cached_property
    def bare(self) -> str:
        return without_suffixes(self.text)

    @cached_property
    def names(self) -> set[str]:
        return set(syntax.SYMBOL.findall(self.text)) - {self.symbol}

    @cached_property
    def ops(self) -> Counter[str]:
        return Counter(_OP_NAME.findall(self.text))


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


def _functions(source: Source) -> list[Piece]:
    """The largest first: without them a run is cheap, and a small function makes the better start."""
    found = sorted((piece for piece in outline(source.text) if piece.has_body), key=lambda piece: -len(piece.text))
    return found if len(found) > 1 else []


def census(source: Source) -> Counter[str]:
    """The names of the ops, where there are functions to choose from."""
    counts = Counter[str]()
    for piece in _functions(source) if source.stats.lines >= WORTH_IT else ():
        counts.update(piece.ops)
    return counts


def without(source: Source, symbols: Iterable[str]) -> Source:
    """The declarations that only they named go too. The functions that only they called become public."""
    pieces = outline(source.text)
    by_symbol = {piece.symbol: piece for piece in pieces}
    named = {name for piece in pieces for name in piece.names}
    going = {*symbols, *(name for name in named if name in by_symbol and not by_symbol[name].has_body)}
    kept = [piece for piece in pieces if piece.symbol not in going]
    for piece in kept:
        kept += [by_symbol[name] for name in piece.names & going]
        going -= piece.names
    orphans = named.difference(*(piece.names for piece in kept))
    orphans -= {piece.symbol for piece in kept if piece.text.count("\n") <= 2}  # A declaration cannot be public.
    left = (piece for piece in pieces if piece.symbol not in going)
    texts = (PRIVATE.sub("", piece.bare, 1) if piece.symbol in orphans else piece.bare for piece in left)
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
    """The test for `Session.require`: a candidate's error must be one of those that the input has."""

    def places(source: Source, output: str) -> set[tuple[str | None, int]]:
        return {(piece.symbol, line) for piece, line in _blamed(source, output) if piece.has_body}

    known = places(session.best.program, session.output) if session.signature.kind == "diagnostic" else None
    return (lambda case, output: bool(places(case.program, output) & known)) if known else None


def list_guesses(case: Case[Source], session: Session) -> list[tuple[str, ...]]:
    """For each clue, the functions that it clears."""
    functions, counts = _functions(case.program), census(case.program)
    if not counts:
        return []
    located = [piece for piece, _ in _blamed(case.program, session.output) if piece.has_body]
    suspects, least = [sorted(located, key=lambda piece: len(piece.text))[:1]], min(counts.values())
    for ops in (clues.named_ops(counts, session), {op for op in clues.rare_ops(counts) if counts[op] == least}):
        suspects.append([piece for piece in functions if not ops.isdisjoint(piece.ops)])
    narrow = (set(each) for each in suspects if 0 < 4 * len(each) <= len(functions))
    return [tuple(str(piece.symbol) for piece in functions if piece not in each) for each in narrow]


def keep_guess(case: Case[Source], chosen: Sequence[tuple[str, ...]], session: Session) -> Case[Source]:
    return case.with_program(without(case.program, chosen[0]))


def list_functions(case: Case[Source], session: Session) -> list[str]:
    return [str(piece.symbol) for piece in _functions(case.program)]


def drop_functions(case: Case[Source], symbols: Sequence[str], session: Session) -> Case[Source] | None:
    everything = len(symbols) == len(_functions(case.program))
    return None if everything else case.with_program(without(case.program, symbols))


def passes(source: Source) -> list[Pass[Source, Any]]:
    guess = Pass("guess", list_guesses, keep_guess, Pace.CHOOSE, shortcut=True)
    halve = Pass("functions", list_functions, drop_functions, shortcut=True)
    return [guess, halve] if source.stats.lines >= WORTH_IT else []
