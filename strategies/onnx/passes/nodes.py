"""Remove nodes of the main graph. They are listed in order, so halving cuts from both ends and then in the middle."""

from collections.abc import Sequence

from reducer.contracts import Case, Pace, Pass, Session

from ..cutting import keeping
from ..model import Model

FEW = 12  # Removing a node in both ways doubles the runs, which only a graph this small can afford.


def list_nodes(case: Case[Model], session: Session) -> list[str]:
    return [node.key for node in case.program.nodes]


def remove(case: Case[Model], keys: Sequence[str], session: Session, constant: bool = False) -> Case[Model] | None:
    gone = set(keys)
    return keeping(case, [node for node in case.program.nodes if node.key not in gone], session, constant)


def list_producers(case: Case[Model], session: Session) -> list[str]:
    nodes = case.program.nodes
    read = {name for node in nodes for name in node.reads}
    return [node.key for node in nodes if not read.isdisjoint(node.writes)] if len(nodes) <= FEW else []


def freeze(case: Case[Model], keys: Sequence[str], session: Session) -> Case[Model] | None:
    """For a command that feeds values of its own, and so would not pass on those in `repro.npz`."""
    return remove(case, keys, session, constant=True)


NODES = Pass("nodes", list_nodes, remove)
FREEZE = Pass("freeze nodes", list_producers, freeze, Pace.EACH)
