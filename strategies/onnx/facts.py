"""What a cut needs to know of the values inside a model: their types, and their contents in a run that works."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from onnx import TypeProto, helper

from reducer.contracts import Case, Session
from reducer.contracts.values import Evaluator, Stage, Tensor

from ..common import dataflow
from . import protos, tensors
from .inference import inferred
from .model import Model
from .protos import Node
from .tensors import Array

STAGE_NODES = 200  # All results of a stage are in memory at once.
_OF_SHAPE = ("Shape", "Size")
_RANDOM = ("Random", "Bernoulli", "Multinomial")


@dataclass
class Facts:
    types: dict[str, TypeProto]
    constant: set[str]  # These values do not depend on the data fed in.
    seen: dict[str, Tensor] = field(default_factory=dict)
    stopped: tuple[str, ...] = ()  # The run failed at these nodes.
    fixed: bool = True  # Every input has a fixed shape.

    def array(self, name: str) -> Array | None:
        tensor = self.seen.get(name)
        if tensor is None or tensor.data is None:
            return None
        return np.frombuffer(tensor.data, tensor.dtype).reshape(tensor.shape)

    def type(self, name: str) -> TypeProto | None:
        static, tensor = self.types.get(name), self.seen.get(name)
        if tensor is None or protos.is_static(static) or (not self.fixed and protos.extents(static) is not None):
            return static
        shape = tensor.shape if self.fixed else [None] * len(tensor.shape)
        return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype)), shape)


def constant_values(model: Model) -> set[str]:
    graph = model.proto.graph
    fixed = all(protos.is_static(port.type) for port in protos.fed(graph))
    constant = set(protos.stored(graph)).difference(model.cache.defaults)
    for node in model.nodes:
        kind = node.proto.op_type
        if (fixed and kind in _OF_SHAPE) or (constant.issuperset(node.reads) and not kind.startswith(_RANDOM)):
            constant.update(node.writes)
    return constant


def feeds(case: Case[Model], session: Session) -> dict[str, Array]:
    """The values of the inputs in a run, as far as they are known and an `.npz` can hold them."""
    model = case.program
    if model.cache.feeds is None:
        values = session.oracle.feeds(case, session.plan) if isinstance(session.oracle, Evaluator) else model.values
        native = {port.name for port in protos.fed(model.proto.graph) if _can_be_fed(port.type)}
        model.cache.feeds = {name: value for name, value in values.items() if name in native or name in model.values}
    return dict(model.cache.feeds)


def facts(case: Case[Model], session: Session) -> Facts:
    """Learnt once for a model, and handed down to those that are cut from it."""
    model = case.program
    if model.cache.facts is None:
        inputs = protos.fed(model.proto.graph)
        found = Facts(dict(inferred(model, session).types), constant_values(model))
        found.fixed = all(protos.is_static(port.type) for port in inputs)
        _remember(found, feeds(case, session))
        for node in model.nodes:
            if node.proto.op_type == "Constant" and node.proto.attribute and node.proto.attribute[0].HasField("t"):
                array = tensors.array_of(node.proto.attribute[0].t, model.links)
                _remember(found, {} if array is None else {node.key: array})
        if isinstance(session.oracle, Evaluator):
            _trace(case, found, session.oracle)
        model.cache.facts = found
    result: Facts = model.cache.facts
    return result


def _remember(found: Facts, arrays: Mapping[str, Array]) -> None:
    for name, array in arrays.items():
        if array.dtype.kind in "biufU":
            found.seen[name] = Tensor(array.dtype.str, array.shape, memoryview(array.tobytes()))


def _trace(case: Case[Model], found: Facts, tracer: Evaluator) -> None:
    """Run the model in long stages, then the stage that failed node by node: that tells where even a signal struck."""
    model, nodes = case.program, case.program.nodes
    for length in (STAGE_NODES, 1):
        pieces = list(_pieces(nodes, length, found))
        stages = [_stage(model, piece, found) for piece in pieces]
        feeds = {name: array for name in dataflow.free_values(nodes) if (array := found.array(name)) is not None}
        trace = tracer.run_stages(case.command, stages, tensors.to_npz(feeds), model.linked)
        found.seen.update(trace.tensors)
        if trace.completed == len(pieces):
            return
        nodes = pieces[trace.completed]
        if len(nodes) == 1:
            break
    found.stopped = tuple(node.key for node in nodes)


def _pieces(nodes: Sequence[Node], length: int, found: Facts) -> Iterator[list[Node]]:
    """A piece goes on while a later node reads a result that could not be fed to another, such as a sequence.

    A result of unknown type may be one. It is taken to be a tensor only when a failure is sought node by node.
    """
    last_read = {name: at for at, node in enumerate(nodes) for name in node.reads}
    start = earliest_end = 0
    for at, node in enumerate(nodes):
        checked = (name for name in node.writes if length > 1 or name in found.types)
        untyped = (name for name in checked if not _can_be_fed(found.types.get(name)))
        earliest_end = max([earliest_end, *(last_read.get(name, at) for name in untyped)])
        if (at >= earliest_end and at + 1 - start >= length) or at + 1 == len(nodes):
            yield list(nodes[start : at + 1])
            start = at + 1


def _can_be_fed(type: TypeProto | None) -> bool:
    return type is not None and tensors.is_native(type.tensor_type.elem_type)


def _stage(model: Model, nodes: Sequence[Node], found: Facts) -> Stage:
    draft, source = model.hollow(), model.proto.graph
    graph, reads = draft.graph, dataflow.free_values(nodes)
    graph.node.extend(node.proto for node in nodes)
    graph.initializer.extend(model.initializers[name] for name in reads if name in model.initializers)
    graph.sparse_initializer.extend(each for each in source.sparse_initializer if each.values.name in reads)
    stored = set(protos.stored(graph))
    inputs = tuple(name for name in reads if name not in stored)
    results = (name for node in nodes for name in node.writes)
    outputs = tuple(name for name in results if name not in found.types or _can_be_fed(found.types[name]))
    graph.input.extend(protos.port(name, found.type(name)) for name in inputs)
    graph.output.extend(protos.port(name, None) for name in outputs)
    return Stage(model.revised(draft).data, inputs, outputs)
