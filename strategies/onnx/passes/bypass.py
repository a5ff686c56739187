"""Let a node's readers read one of its operands. Unlike a cut, this keeps what is before it joined to what is after."""

from collections.abc import Iterator, Sequence

from onnx import ModelProto, NodeProto

from reducer.contracts import Case, Constraint, Pace, Pass, Session

from ...common import dataflow
from .. import protos
from ..inference import inferred, retyped
from ..model import Model

Bypass = tuple[str, str]  # This is a result, and the operand that takes its place.

FEW = 24  # Every operand of every node is tried only in a graph this small.


def _passable(model: Model) -> Iterator[NodeProto]:
    """A node that only gives an output of the model is the business of cuts."""
    nodes = list(protos.all_nodes(model.proto.graph.node))
    inner = list(protos.graphs(model.proto.graph))[1:]
    read = {name for node in nodes for name in node.input} | {port.name for body in inner for port in body.output}
    return (node for node in nodes if protos.key(node) in read and model.used.isdisjoint(node.output[1:]))


def list_alike(case: Case[Model], session: Session) -> list[Bypass]:
    model, found = case.program, []
    for node in _passable(model):
        types, result = inferred(model, session).types, protos.key(node)
        alike = [name for name in node.input if name in types and types[name] == types.get(result)]
        found += [(result, name) for name in sorted(alike, key=model.initializers.__contains__)[:1]]
    return found


def list_any(case: Case[Model], session: Session) -> list[Bypass]:
    model = case.program
    nodes = _passable(model) if model.units <= FEW else ()
    return [(protos.key(node), name) for node in nodes for name in dict.fromkeys(node.input) if name]


def bypassed(model: Model, bypasses: Sequence[Bypass]) -> ModelProto | None:
    draft, aliases = model.draft(), dataflow.followed(dict(bypasses))
    protos.rename(draft.graph, aliases, definitions=False)
    for graph in protos.graphs(draft.graph):
        computed = {name for node in graph.node for name in node.output} | set(protos.stored(graph))
        outputs = [port.name for port in graph.output]
        if len(set(outputs)) < len(outputs) or not computed.issuperset(set(outputs) & set(aliases.values())):
            return None  # Runtimes want each output to come from a node of its own graph.
    protos.sweep(draft, model.used)
    return draft


def bypass_alike(case: Case[Model], bypasses: Sequence[Bypass], session: Session) -> Case[Model] | None:
    draft = bypassed(case.program, bypasses)
    return case.with_program(case.program.revised(draft)) if draft else None


def bypass_any(case: Case[Model], bypasses: Sequence[Bypass], session: Session) -> Case[Model] | None:
    draft = bypassed(case.program, bypasses)
    return retyped(case, draft, session) if draft else None


BYPASS = Pass("bypass", list_alike, bypass_alike)
REWIRE = Pass("bypass with new types", list_any, bypass_any, Pace.CHOOSE, changes=Constraint.MEANING)
