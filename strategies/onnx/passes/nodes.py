"""Remove nodes of the main graph, by halving or around the nodes that the failure points at."""

from collections.abc import Sequence
from functools import partial

from reducer.contracts import Case, Pace, Pass, Session

from ...common.cutter import WORTH_GUESSING, Cutter, Guess, named, quoted_names, rare
from .. import protos
from ..cutting import without
from ..facts import facts
from ..model import Model
from ..protos import Node


def mentioned(case: Case[Model], nodes: Sequence[Node], session: Session) -> list[Node]:
    names = quoted_names(session)
    inner = ((node, each) for node in nodes for each in protos.all_nodes([node.proto]))
    return [node for node, each in inner if not names.isdisjoint([each.name, *each.output])]


def crashed(case: Case[Model], nodes: Sequence[Node], session: Session) -> list[Node]:
    """A wrong result names the output that differs, and it takes two nodes for an optimiser to fuse them wrongly."""
    return [] if session.signature.kind == "mismatch" else mentioned(case, nodes, session)


def stopped(case: Case[Model], nodes: Sequence[Node], session: Session) -> list[Node]:
    keys = facts(case, session).stopped
    return [node for node in nodes if node.key in keys]


def list_producers(case: Case[Model], session: Session) -> list[str]:
    """Removing a node in a second way doubles the runs, which only a small graph can afford."""
    nodes = case.program.nodes
    read = {name for node in nodes for name in node.reads}
    return [node.key for node in nodes if not read.isdisjoint(node.writes)] if len(nodes) <= WORTH_GUESSING else []


_CUTTER = Cutter(lambda model: model.nodes, without)
GUESS = _CUTTER.slicing(
    *(Guess(crashed), Guess(mentioned, 3, 3), Guess(stopped)),
    *(Guess(named), Guess(named, 2, 2), Guess(rare, 1, 1), Guess(rare, 4, 4)),
)
NODES = _CUTTER.halving("nodes")
# This is for a command that feeds values of its own, and so would not pass on those in `repro.npz`.
FREEZE = Pass("freeze nodes", list_producers, partial(without, constant=True), Pace.EACH)
