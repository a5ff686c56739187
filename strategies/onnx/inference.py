"""The types of a model's values, by ONNX's shape inference."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from onnx import GraphProto, ModelProto, TypeProto, helper

from reducer.contracts import Case, Job, Oracle, Session, Warm
from reducer.contracts.values import Evaluator

from . import protos
from .model import Model
from .tensors import Array

SCRIPT = Path(__file__).with_name("infer_types.py").read_bytes()


@dataclass(frozen=True)
class Inferred:
    types: Mapping[str, TypeProto]
    consistent: bool


def _infer(data: bytes, session: Session) -> Inferred:
    files = {"infer_types.py": SCRIPT, "repro.onnx": data}
    warm = session.oracle.own_warm if isinstance(session.oracle, Evaluator) else Warm.importing(["onnx"])
    run = cast(Oracle, session.oracle).run(
        Job((sys.executable, "infer_types.py"), files, warm=warm, collect=("types",), counted=False)
    )
    infos = GraphProto.FromString(run.files.get("types", b"")).value_info
    return Inferred({info.name: info.type for info in infos if _is_known(info.type)}, run.ok)


def _is_known(type: TypeProto) -> bool:
    return bool(type.tensor_type.elem_type) or type.WhichOneof("value") not in (None, "tensor_type")


def inferred(model: Model, session: Session) -> Inferred:
    if model.cache.inferred is None:
        found, graph = _infer(model.data, session), model.proto.graph
        ports = (*graph.input, *graph.output, *graph.value_info)
        declared = {port.name: port.type for port in ports if _is_known(port.type)}
        stored = {tensor.name: helper.make_tensor_type_proto(tensor.data_type, tensor.dims) for tensor in model.weights}
        model.cache.inferred = Inferred({**declared, **stored, **found.types}, found.consistent)
    result: Inferred = model.cache.inferred
    return result


def loosen(draft: ModelProto) -> None:
    """Take back what the draft says of the shapes of computed values, except for the rank of its outputs."""
    for graph in protos.graphs(draft.graph):
        del graph.value_info[:]
        for port in graph.output if graph is draft.graph else (*graph.input, *graph.output):
            if graph is draft.graph:
                for dim in port.type.tensor_type.shape.dim:
                    dim.Clear()
            elif protos.extents(port.type):  # A scalar stays one, as Loop insists on scalars to count with.
                port.type.tensor_type.ClearField("shape")


def retyped(
    case: Case[Model], draft: ModelProto, session: Session, values: Mapping[str, Array] | None = None
) -> Case[Model] | None:
    """The draft with the types that its outputs now have. None, which costs no run, where it is not consistent."""
    model, graph = case.program, draft.graph
    static = {port.name for port in graph.output if protos.is_static(port.type)}
    loosen(draft)
    if not graph.output:
        return None
    before = [TypeProto.FromString(port.type.SerializeToString()) for port in graph.output]
    for port in graph.output:
        port.ClearField("type")
    found = _infer(draft.SerializeToString(), session)
    if not found.consistent and inferred(model, session).consistent:
        return None
    symbols = {dim.dim_param for port in graph.input for dim in port.type.tensor_type.shape.dim}
    for port, old in zip(graph.output, before, strict=True):
        new = found.types.get(port.name, old)
        port.type.CopyFrom(old if protos.extents(new) is None and old.HasField("tensor_type") else new)
        for dim in port.type.tensor_type.shape.dim:
            if dim.HasField("dim_param") and dim.dim_param not in symbols:  # The inference made this name up.
                dim.Clear()
    # A compiler may refuse a dynamic shape in the very words in which it refused the input.
    if session.careful and not all(protos.is_static(port.type) for port in graph.output if port.name in static):
        return None
    return case.with_program(model.revised(draft, values))
