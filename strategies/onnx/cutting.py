"""Remove nodes of the main graph. What the others read of them is fed in, and what the others gave them is output."""

from collections.abc import Iterable, Sequence

from onnx import GraphProto, TypeProto, helper, numpy_helper

from reducer.contracts import Case, Session

from ..common import dataflow
from . import protos
from .facts import Facts, facts
from .model import Model
from .protos import Node
from .tensors import Array


def stand_in(graph: GraphProto, name: str, known: Facts, values: dict[str, Array], constant: bool = False) -> bool:
    """Declare a value that has lost its node. What an optimiser could have folded stays a constant."""
    array, type = known.array(name), known.type(name)
    if array is not None and (constant or name in known.constant):
        graph.initializer.append(numpy_helper.from_array(array, name))
    elif type is None or (type.HasField("tensor_type") and protos.extents(type) is None):
        return False
    else:
        graph.input.append(protos.port(name, type))
        values.update({} if array is None else {name: array})
    return True


def _guessed(name: str, nodes: Sequence[Node], known: Facts) -> TypeProto | None:
    """An output needs a type. That of a runtime's own op that never ran is taken to be like its first operand's."""
    like = None
    while like is None and (operands := next((node.reads for node in nodes if name in node.writes), ())):
        name = operands[0]
        like = known.type(name)
    dims = protos.extents(like)
    return helper.make_tensor_type_proto(like.tensor_type.elem_type, [None] * len(dims)) if like and dims else None


def without(case: Case[Model], keys: Iterable[str], session: Session, constant: bool = False) -> Case[Model] | None:
    gone = set(keys)
    kept = [node for node in case.program.nodes if node.key not in gone]
    if not kept:
        return None
    model, known = case.program, facts(case, session)
    source, draft, values = model.proto.graph, model.hollow(), dict(model.values)
    graph, reads = draft.graph, dataflow.free_values(kept)
    wanted, written = set(reads), {name for node in kept for name in node.writes}

    def stays(name: str) -> bool:
        return name in wanted or name not in model.used

    graph.node.extend(node.proto for node in kept)
    graph.input.extend(port for port in source.input if stays(port.name))
    graph.initializer.extend(tensor for name, tensor in model.initializers.items() if stays(name))
    graph.sparse_initializer.extend(each for each in source.sparse_initializer if stays(each.values.name))
    if len(graph.input) < len(source.input):  # A driver would now make up other values for the inputs that stay.
        values.update({p.name: array for p in protos.fed(graph) if (array := known.array(p.name)) is not None})
    lost = {name for node in model.nodes for name in node.writes if name in wanted}
    if not all(stand_in(graph, name, known, values, constant) for name in reads if name in lost):
        return None

    graph.output.extend(port for port in source.output if port.name in written)
    outputs = {port.name for port in graph.output}
    exposed = [name for name in dataflow.stranded(kept, model.used) if name not in outputs]
    exposed = exposed if exposed or outputs else list(kept[-1].writes)
    graph.output.extend(protos.port(name, known.type(name) or _guessed(name, kept, known)) for name in exposed)
    inner = written.difference(exposed)
    graph.value_info.extend(info for info in source.value_info if info.name in inner)
    result = model.revised(draft, values)
    result.cache.facts = known
    return case.with_program(result)
