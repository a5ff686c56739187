"""Fold what does not depend on the inputs into initializers.

Exporters scatter such nodes far from their readers, where each would cost a search of its own.
"""

from collections.abc import Sequence

from reducer.contracts import Case, Pace, Pass, Session

from ..cutting import without
from ..facts import constant_values, facts
from ..model import Model


def list_scopes(case: Case[Model], session: Session) -> list[str]:
    model = case.program
    constant = constant_values(model)
    return ["computed", "literal"] if any(node.key in constant for node in model.nodes) else []


def fold(case: Case[Model], scopes: Sequence[str], session: Session) -> Case[Model] | None:
    known, nodes = facts(case, session), case.program.nodes
    foldable = (node for node in nodes if scopes[0] == "computed" or node.proto.op_type == "Constant")
    gone = {
        node.key
        for node in foldable
        if all(name in known.constant and known.array(name) is not None for name in node.writes)
    }
    return without(case, gone, session) if gone else None


CONSTANTS = Pass("constants", list_scopes, fold, Pace.CHOOSE, shortcut=True)
