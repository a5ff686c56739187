"""Walking and editing ONNX's messages. Whatever edits in place is for drafts alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto

from ..common import dataflow

DEFAULT_DOMAIN = ("", "ai.onnx")  # These are two names of one domain.
_PLAIN_ATTRIBUTES = {AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.STRING}


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A node as dataflow: it also reads what its bodies take from the scopes around them."""

    proto: NodeProto
    reads: tuple[str, ...]
    writes: tuple[str, ...]

    @property
    def key(self) -> str:
        return key(self.proto)

    @property
    def kinds(self) -> set[str]:
        return {each.op_type for each in all_nodes([self.proto])}


def key(node: NodeProto) -> str:
    """Names a node through every edit but renaming: nodes need no names, but values have unique ones."""
    return next(filter(None, node.output), node.name)


def bodies(node: NodeProto) -> list[GraphProto]:
    return [body for each in node.attribute for body in ([each.g] if each.HasField("g") else each.graphs)]


def graphs(graph: GraphProto) -> Iterator[GraphProto]:
    """This graph and all those inside it, outermost first."""
    yield graph
    for node in graph.node:
        for body in bodies(node):
            yield from graphs(body)


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for body in bodies(node):
            yield from all_nodes(body.node)


def model_nodes(model: ModelProto) -> Iterator[NodeProto]:
    for holder in (model.graph, *model.functions):
        yield from all_nodes(holder.node)  # type: ignore[attr-defined]


def all_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """Any of them may have external data: also the parts of a sparse one, and a function's defaults."""
    attributes = [each for function in model.functions for each in function.attribute_proto]
    attributes += [each for node in model_nodes(model) for each in node.attribute]
    sparse = [*model.graph.sparse_initializer]
    yield from model.graph.initializer
    for attribute in attributes:
        if attribute.type in _PLAIN_ATTRIBUTES:
            continue
        yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
        sparse += [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else attribute.sparse_tensors
        for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield from body.initializer
            sparse += body.sparse_initializer
    yield from (part for each in sparse for part in (each.values, each.indices))


def stored(graph: GraphProto) -> list[str]:
    return [tensor.name for tensor in graph.initializer] + [each.values.name for each in graph.sparse_initializer]


def defined(graph: GraphProto) -> list[str]:
    results = [name for node in graph.node for name in node.output if name]
    return [*(port.name for port in graph.input), *stored(graph), *results]


def fed(graph: GraphProto) -> list[ValueInfoProto]:
    """The inputs that have no default."""
    weights = set(stored(graph))
    return [port for port in graph.input if port.name not in weights]


def flow(graph: GraphProto) -> list[Node]:
    nodes = []
    for node in graph.node:
        reads = list(filter(None, node.input))
        for body in bodies(node):
            own = set(defined(body))
            used = (*dataflow.free_values(flow(body)), *(port.name for port in body.output))
            reads += [name for name in used if name not in own]
        nodes.append(Node(node, tuple(reads), tuple(filter(None, node.output))))
    return nodes


def used(graph: GraphProto) -> set[str]:
    return dataflow.read_by(flow(graph)) | {port.name for port in graph.output}


def retain(field: Any, wanted: Callable[[Any], bool]) -> None:
    """Filter a repeated field."""
    for at in reversed(range(len(field))):
        if not wanted(field[at]):
            del field[at]


def forget(graph: GraphProto, names: set[str], inputs: bool) -> None:
    """Remove what declares these values. A body's inputs are fixed by its op, so those may have to stay."""
    retain(graph.initializer, lambda tensor: tensor.name not in names)
    retain(graph.sparse_initializer, lambda tensor: tensor.values.name not in names)
    retain(graph.value_info, lambda info: info.name not in names)
    if inputs:
        retain(graph.input, lambda port: port.name not in names)


def sweep(draft: ModelProto, once_used: set[str]) -> None:
    """Remove what an edit has left unused. What was unused before may be the very fault, so it stays."""
    for graph in reversed(list(graphs(draft.graph))):
        outputs = [port.name for port in graph.output]
        live = {node.key for node in dataflow.needed(flow(graph), outputs, lambda n: once_used.isdisjoint(n.writes))}
        results = {name for node in graph.node if key(node) not in live for name in node.output}
        retain(graph.node, lambda node: key(node) in live)  # noqa: B023
        forget(graph, results | (set(defined(graph)) & once_used) - used(graph), inputs=graph is draft.graph)


def rename(graph: GraphProto, names: Mapping[str, str], definitions: bool = True) -> None:
    """Rename the uses of values in every scope from here inward, and also their definitions unless told not to."""
    for scope in graphs(graph):
        holders: list[Any] = list(scope.output)
        if definitions:
            holders += [*scope.input, *scope.value_info, *scope.initializer]
            holders += [each.values for each in scope.sparse_initializer]
        for holder in holders:
            if holder.name in names:
                holder.name = names[holder.name]
        for node in scope.node:
            for field in (node.input, node.output) if definitions else (node.input,):
                field[:] = [names.get(name, name) for name in field]


def port(name: str, type: TypeProto | None) -> ValueInfoProto:
    return ValueInfoProto(name=name, type=type)


def extents(type: TypeProto | None) -> tuple[int | None, ...] | None:
    """A tensor's dimensions, with None for one that is not fixed. None where not even the rank is known."""
    if type is None or not type.tensor_type.HasField("shape"):
        return None
    dims = type.tensor_type.shape.dim
    return tuple(dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in dims)


def is_static(type: TypeProto | None) -> bool:
    dims = extents(type)
    return dims is not None and None not in dims
