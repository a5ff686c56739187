"""Models that are one change away: a dimension doubled, another element type, an attribute at its default."""

from collections.abc import Iterator
from typing import Any

from onnx import TensorProto

from reducer.contracts import Case, Variant

from . import protos, tensors
from .inference import loosen
from .model import Model
from .passes import attributes, dimensions

_OTHER_TYPES: dict[int, tuple[int, ...]] = {
    TensorProto.FLOAT: (TensorProto.DOUBLE, TensorProto.FLOAT16),
    TensorProto.DOUBLE: (TensorProto.FLOAT,),
    TensorProto.FLOAT16: (TensorProto.FLOAT,),
    TensorProto.INT64: (TensorProto.INT32,),
    TensorProto.INT32: (TensorProto.INT64,),
}


def _converted(model: Model, old: int, new: int) -> Model:
    draft, before, after = model.draft(), tensors.dtype_of(old), tensors.dtype_of(new)
    for graph in protos.graphs(draft.graph):
        for port in (*graph.input, *graph.output, *graph.value_info):
            if port.type.tensor_type.elem_type == old:
                port.type.tensor_type.elem_type = new
    for tensor in protos.all_tensors(draft):
        convertible = tensor.data_type == old and not tensors.is_structure(tensor)
        if convertible and (array := tensors.array_of(tensor, model.links)) is not None:
            tensors.assign(tensor, array.astype(after))
    values = {name: array.astype(after) if array.dtype == before else array for name, array in model.values.items()}
    return model.revised(draft, values)


def variants(case: Case[Any]) -> Iterator[Variant]:
    model: Model = case.program
    for old in dict.fromkeys(port.type.tensor_type.elem_type for port in protos.fed(model.proto.graph)):
        for new in _OTHER_TYPES.get(old, ()):
            change = f"{tensors.dtype_of(old)} -> {tensors.dtype_of(new)}"
            yield Variant(change, case.with_program(_converted(model, old, new)))
    for size, group in sorted(dimensions.axes(model).items()):
        parts = {f"every dimension {size} -> {2 * size}": group} if len(group) > 1 else {}
        parts |= {f"dimension {axis} of {name}: {size} -> {2 * size}": [(name, axis)] for name, axis in group}
        for change, part in parts.items():
            if edited := dimensions.resized(model, dimensions.Resize(tuple((axis, 2 * size) for axis in part))):
                loosen(edited[0])
                yield Variant(change, case.with_program(model.revised(*edited)))
    kinds = {protos.key(node): node.op_type for node in protos.all_nodes(model.proto.graph.node)}
    for key, field, name in attributes.optional_parts(model):
        draft = attributes.without(model, [(key, field, name)])
        loosen(draft)
        yield Variant(f"{kinds[key]} without its {field} {name}", case.with_program(model.revised(draft)))
