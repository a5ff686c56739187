"""Keep only the surroundings of the nodes that the failure points to. One run often removes all the rest."""

import re
from collections.abc import Sequence

from reducer.contracts import Case, Pace, Pass, Session

from ...common import dataflow
from .. import protos
from ..cutting import keeping
from ..facts import facts
from ..model import Model

Guess = tuple[str, int]  # This is the clue, and how many edges to go from the nodes that it gives.

GUESSES = (("name", 0), ("name", 3), ("stop", 0), ("op", 0), ("op", 2), ("rare", 1), ("rare", 4))
WORTH_GUESSING = 12  # Halving is as quick on fewer nodes.


def list_guesses(case: Case[Model], session: Session) -> Sequence[Guess]:
    # A wrong result names the output that differs, and it takes two nodes for an optimiser to fuse them wrongly.
    guesses = GUESSES[1:] if session.signature.kind == "mismatch" else GUESSES
    return guesses if len(case.program.nodes) > WORTH_GUESSING else ()


def _suspects(case: Case[Model], clue: str, session: Session) -> list[int]:
    nodes = case.program.nodes
    if clue == "stop":
        stopped = set(facts(case, session).stopped)
        return [at for at, node in enumerate(nodes) if node.key in stopped]
    held = [list(protos.all_nodes([node.proto])) for node in nodes]
    if clue == "rare":
        return dataflow.rare([{each.op_type for each in inner} for inner in held])
    if clue == "op":
        words = set(re.findall(r"[a-z0-9]+", session.signature.summary.lower().replace("_", "")))
        return [at for at, inner in enumerate(held) if any(each.op_type.lower() in words for each in inner)]
    said = session.output[-100_000:]
    # A bare word or number in a message is no name, unless it is quoted.
    names = {*re.findall(r"""['"(]([^'"()\n]+)(?=['")])""", said), *re.findall(r"[^\s'\"(),]*[/_][^\s'\"(),]*", said)}
    return [at for at, inner in enumerate(held) if any(not names.isdisjoint([n.name, *n.output]) for n in inner)]


def keep_guess(case: Case[Model], guesses: Sequence[Guess], session: Session) -> Case[Model] | None:
    ((clue, radius),), nodes = guesses, case.program.nodes
    kept = dataflow.around(nodes, _suspects(case, clue, session), radius)
    return keeping(case, kept, session) if 2 * len(kept) <= len(nodes) else None


GUESS = Pass("slice", list_guesses, keep_guess, Pace.CHOOSE, shortcut=True)
