"""Remove ops of the outermost level, or keep only those around an uncommon or a named one."""

import re
from collections.abc import Collection, Sequence

from reducer.contracts import Case, Pace, Pass, Session

from ...common import dataflow
from ..graph import INPUT, OUTPUT, Op, everything
from ..mending import mended
from ..program import GraphProgram, with_ops

Guess = tuple[str, int]  # This is the clue, and how many edges to go from the ops that it gives.

GUESSES = (("nothing", 0), ("named", 0), ("named", 2), ("rare", 0), ("rare", 2))
WORTH_GUESSING = 8


def _computing(case: Case[GraphProgram]) -> list[Op]:
    return [op for op in case.program.graph.ops if not op.is_port]


def list_ops(case: Case[GraphProgram], session: Session) -> list[int]:
    return [op.id for op in _computing(case)]


def remove(case: Case[GraphProgram], ids: Collection[int], session: Session) -> Case[GraphProgram] | None:
    graph, gone = case.program.graph, set(ids)
    ops = mended([op for op in graph.ops if op.id not in gone], graph)
    if not ops:  # One tensor passes through, since an empty graph takes other paths than any that a user builds.
        output = next((op for op in graph.ops if op.kind == OUTPUT), None)
        ops = (Op(INPUT, (), (graph.values[output.inputs[0]],)), output) if output else ()
    return with_ops(case, ops)


def list_guesses(case: Case[GraphProgram], session: Session) -> Sequence[Guess]:
    return GUESSES if len(_computing(case)) > WORTH_GUESSING else ()


def keep_guess(case: Case[GraphProgram], guesses: Sequence[Guess], session: Session) -> Case[GraphProgram] | None:
    ((clue, radius),), ops = guesses, _computing(case)
    kinds = [{inner.kind for inner in everything([op]) if not inner.is_port} for op in ops]
    words = set(re.findall(r"\w+", session.signature.summary))
    named = [at for at, op in enumerate(ops) if not words.isdisjoint([*kinds[at], *op.writes])]
    suspects = {"nothing": [], "named": named, "rare": dataflow.rare(kinds)}[clue]
    kept = {op.id for op in dataflow.around(ops, suspects, radius)}
    if 2 * len(kept) > len(ops) or (not kept and clue != "nothing"):
        return None
    return remove(case, [op.id for op in ops if op.id not in kept], session)


GUESS = Pass("slice", list_guesses, keep_guess, Pace.CHOOSE, shortcut=True)
OPS = Pass("ops", list_ops, remove)
