"""Drop outputs, with the nodes that only they need."""

from collections.abc import Sequence

from reducer.contracts import Case, Pass, Session

from .. import protos
from ..model import Model


def list_outputs(case: Case[Model], session: Session) -> list[str]:
    outputs = case.program.proto.graph.output
    return [port.name for port in outputs] if len(outputs) > 1 else []


def drop(case: Case[Model], names: Sequence[str], session: Session) -> Case[Model] | None:
    model, draft, gone = case.program, case.program.draft(), set(names)
    protos.retain(draft.graph.output, lambda port: port.name not in gone)
    if not draft.graph.output:
        return None
    protos.sweep(draft, model.used)
    return case.with_program(model.revised(draft))


OUTPUTS = Pass("outputs", list_outputs, drop)
