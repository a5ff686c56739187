"""Put the body of an If, a Loop or a Scan in the place of that node."""

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, NodeProto

from reducer.contracts import Case, Pace, Pass, Session

from .. import protos
from ..cutting import stand_in
from ..facts import facts
from ..inference import retyped
from ..model import Model

Body = tuple[str, int]


def list_bodies(case: Case[Model], session: Session) -> list[Body]:
    return [(node.key, at) for node in case.program.nodes for at in range(len(protos.bodies(node.proto)))]


def list_large_bodies(case: Case[Model], session: Session) -> list[Body]:
    """While the main graph is the larger part, it is cut first."""
    model = case.program
    return list_bodies(case, session) if model.units > 2 * len(model.nodes) else []


def _ties(node: NodeProto, body: GraphProto) -> tuple[dict[str, str], dict[str, str]]:
    """The body's inputs that are the node's operands, and the node's results that are the body's outputs."""
    inputs, outputs = [port.name for port in body.input], [port.name for port in body.output]
    operands, results = list(node.input), list(node.output)
    if node.op_type == "Loop":  # The count and the condition come first.
        inputs, operands, outputs = inputs[2:], operands[2:], outputs[1:]
        carried = len(inputs)
    elif node.op_type == "Scan":
        carried = len(inputs) - next((each.i for each in node.attribute if each.name == "num_scan_inputs"), 0)
        operands = operands[-len(inputs) :]
    else:
        inputs, carried = [], len(outputs) if node.op_type == "If" else 0
    return dict(zip(inputs[:carried], operands, strict=False)), dict(zip(results[:carried], outputs, strict=False))


def lift(case: Case[Model], bodies: Sequence[Body], session: Session) -> Case[Model] | None:
    ((key, index),), model, known = bodies, case.program, facts(case, session)
    at = next(at for at, node in enumerate(model.nodes) if node.key == key)
    node = model.nodes[at].proto
    body, draft, values = protos.bodies(node)[index], model.draft(), dict(model.values)
    graph, (operands, results) = draft.graph, _ties(node, body)
    del graph.node[at:]
    graph.node.extend([*body.node, *(later.proto for later in model.nodes[at + 1 :])])
    graph.initializer.extend(body.initializer)
    graph.sparse_initializer.extend(body.sparse_initializer)
    protos.retain(graph.output, lambda port: port.name in results or port.name not in node.output)
    shown = {inner for outer, inner in results.items() if outer in model.used}
    graph.output.extend(port for port in body.output if port.name not in shown)
    protos.rename(graph, results, definitions=False)
    protos.rename(graph, operands, definitions=False)
    computed, outputs = {name for each in graph.node for name in each.output}, {p.name: p for p in graph.output}
    protos.retain(graph.output, lambda port: port.name in computed and port is outputs[port.name])
    needed = protos.used(graph)
    for name in (*(port.name for port in body.input), *node.output):
        if name in needed and not stand_in(graph, name, known, values):
            return None
    if node.op_type == "Loop":
        values[body.input[0].name] = np.zeros((), np.int64)
    protos.sweep(draft, model.used)
    return retyped(case, draft, session, values)


LIFT_LARGE = Pass("lift bodies", list_large_bodies, lift, Pace.CHOOSE, shortcut=True)
LIFT = Pass("lift bodies", list_bodies, lift, Pace.CHOOSE)
