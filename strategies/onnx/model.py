"""An ONNX model as a program: its message, the values of its inputs, and the files that hold its external data."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, total_ordering
from typing import Any

import onnx
from onnx import ModelProto, TensorProto, helper

from reducer.contracts import Files, Program, Stats

from . import protos, tensors
from .tensors import Array, Plainness

LISTED_ELEMENTS = 64  # A longer constant is left out of the text form.
INPUTS_APART = 4  # From this IR version on, an initializer need not also be an input.


@dataclass
class Cache:
    """What it has taken runs to find out about a model. `facts.py` and `inference.py` fill it in."""

    feeds: dict[str, Array] | None = None
    facts: Any = None
    inferred: Any = None
    defaults: Collection[str] = ()  # These initializers only stand in for inputs that a script does not feed.


class Model(Program):
    """Never changed once made: edit a `draft()`, and pass that to `revised()`."""

    def __init__(self, proto: ModelProto, values: Mapping[str, Array], links: Files) -> None:
        self.proto, self.values, self.links = proto, values, links
        self.cache = Cache()

    @property
    def name(self) -> str:
        return "repro.onnx"

    @cached_property
    def data(self) -> bytes:
        return self.proto.SerializeToString(deterministic=True)

    @cached_property
    def linked(self) -> Files:
        """Searching the bytes for a file's name is far quicker than visiting every tensor."""
        return {name: source for name, source in self.links.items() if name.encode() in self.data}

    @cached_property
    def files(self) -> Files:
        values = {"repro.npz": tensors.to_npz(self.values)} if self.values else {}
        return {self.name: self.data, **values, **self.linked}

    @cached_property
    def nodes(self) -> list[protos.Node]:
        return protos.flow(self.proto.graph)

    @cached_property
    def used(self) -> set[str]:
        """Every value, of any scope, that is read or is an output."""
        scopes = list(protos.graphs(self.proto.graph))
        reads = {name for graph in scopes for node in graph.node for name in node.input if name}
        return reads | {port.name for graph in scopes for port in graph.output}

    @cached_property
    def weights(self) -> list[TensorProto]:
        return [tensor for graph in protos.graphs(self.proto.graph) for tensor in graph.initializer]

    @cached_property
    def initializers(self) -> dict[str, TensorProto]:
        """Those of the main graph."""
        return {tensor.name: tensor for tensor in self.proto.graph.initializer}

    @cached_property
    def units(self) -> int:
        return sum(1 for _ in protos.model_nodes(self.proto))

    @property
    def size(self) -> tuple[Any, ...]:
        return self.units, _Details(self)

    @cached_property
    def details(self) -> tuple[Any, ...]:
        inputs = protos.fed(self.proto.graph)
        shapes = [protos.extents(port.type) or () for port in inputs]
        dims = [[dim or 1 for dim in shape] for shape in shapes] + [list(tensor.dims) for tensor in self.weights]
        held = [self.plainness(tensor) for tensor in self.weights] + list(map(tensors.plainness, self.values.values()))
        return (
            sum(shape.count(None) for shape in shapes),
            sum(map(math.prod, dims)),
            len(self.weights),
            sum(byte_count(source) for source in self.linked.values()),
            sum(held),
            len(self.data),
            self.data,
        )

    def plainness(self, tensor: TensorProto) -> Plainness:
        array = None if tensors.is_external(tensor) else tensors.array_of(tensor, self.links)
        return Plainness.RAW if array is None else tensors.plainness(array)

    @cached_property
    def stats(self) -> Stats:
        return Stats(sum(map(byte_count, self.files.values())), self.units, self.units)

    def listing(self) -> tuple[str, str]:
        draft, left_out = self.draft(), []
        for tensor in protos.all_tensors(draft):
            if math.prod(tensor.dims) > LISTED_ELEMENTS:
                tensor.CopyFrom(TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims))
                left_out.append(f"# {tensor.name!r}: values in repro.onnx")
        shown = [
            f"# {name!r} = {array.tolist() if array.size <= LISTED_ELEMENTS else 'values in repro.npz'}"
            for name, array in self.values.items()
        ]
        return "\n".join([onnx.printer.to_text(draft).rstrip(), *left_out, *shown, ""]), "text"

    def draft(self) -> ModelProto:
        return ModelProto.FromString(self.data)

    @cached_property
    def _header(self) -> bytes:
        draft = self.draft()
        for field in ("node", "input", "output", "initializer", "sparse_initializer", "value_info"):
            draft.graph.ClearField(field)
        return draft.SerializeToString()

    def hollow(self) -> ModelProto:
        """A draft whose graph holds nothing."""
        return ModelProto.FromString(self._header)

    def emptied(self) -> "Model":
        """It has the model's versions, which a toolchain may refuse, and one node that a compiler has to build."""
        x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
        graph = helper.make_graph([helper.make_node("Add", ["x", "x"], ["y"])], "g", [x], [y])
        draft = ModelProto(ir_version=self.proto.ir_version, opset_import=self.proto.opset_import, graph=graph)
        return Model(draft, {}, {})

    def revised(self, draft: ModelProto, values: Mapping[str, Array] | None = None) -> "Model":
        """Values of inputs that the draft no longer has are dropped."""
        graph, values = draft.graph, self.values if values is None else values
        inputs = {port.name for port in graph.input}
        if draft.ir_version < INPUTS_APART:
            missing = [tensor for tensor in graph.initializer if tensor.name not in inputs]
            graph.input.extend(helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in missing)
        return Model(draft, {name: array for name, array in values.items() if name in inputs}, self.links)


def byte_count(content: Any) -> int:
    return len(content) if isinstance(content, bytes) else int(content.stat().st_size)


@total_ordering
class _Details:
    """The rest of a model's size. It reads every weight, so it is worked out only between models of as many nodes."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Details) and (self.model is other.model or self.model.details == other.model.details)

    def __lt__(self, other: "_Details") -> bool:
        return self.model.details < other.model.details
