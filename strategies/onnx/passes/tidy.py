"""Drop what nothing refers to, and what only describes the model."""

from collections.abc import Callable, Sequence
from typing import Any

from onnx import ModelProto

from reducer.contracts import Case, Pass, Session

from .. import protos
from ..model import Model

_DESCRIPTIVE = (
    *("doc_string", "metadata_props", "producer_name", "producer_version", "model_version", "training_info"),
    *("quantization_annotation", "configuration", "device_configurations"),
)


def _unused_values(draft: ModelProto) -> None:
    for graph in protos.graphs(draft.graph):
        declared = {*protos.stored(graph), *(port.name for port in graph.input)}
        protos.forget(graph, declared - protos.used(graph), inputs=graph is draft.graph)


def _unused_functions(draft: ModelProto) -> None:
    count = None
    while count != (count := len(draft.functions)):
        called = {(node.domain, node.op_type, node.overload) for node in protos.model_nodes(draft)}
        protos.retain(draft.functions, lambda each: (each.domain, each.name, each.overload) in called)  # noqa: B023


def _unused_opsets(draft: ModelProto) -> None:
    """The default domain stays: an optimiser adds nodes of it."""
    domains = {*protos.DEFAULT_DOMAIN, *(node.domain for node in protos.model_nodes(draft))}
    protos.retain(draft.opset_import, lambda opset: opset.domain in domains)


def _value_info(draft: ModelProto) -> None:
    for graph in protos.graphs(draft.graph):
        del graph.value_info[:]


def _metadata(draft: ModelProto) -> None:
    draft.ClearField("domain")
    holders: list[Any] = [draft, *draft.functions, *protos.all_tensors(draft)]
    for graph in protos.graphs(draft.graph):
        holders += [graph, *graph.input, *graph.output, *graph.value_info]
    for node in protos.model_nodes(draft):
        holders += [node, *node.attribute]
    for holder in holders:
        for field in _DESCRIPTIVE:
            if field in holder.DESCRIPTOR.fields_by_name:
                holder.ClearField(field)


_STEPS: dict[str, Callable[[ModelProto], None]] = {
    "values": _unused_values,
    "functions": _unused_functions,
    "opsets": _unused_opsets,
    "value_info": _value_info,
    "metadata": _metadata,
}


def tidied(model: Model, steps: Sequence[str]) -> Model:
    draft = model.draft()
    for step in steps:
        _STEPS[step](draft)
    return model.revised(draft)


def list_steps(case: Case[Model], session: Session) -> list[str]:
    return [step for step in _STEPS if tidied(case.program, [step]).data != case.program.data]


def tidy(case: Case[Model], steps: Sequence[str], session: Session) -> Case[Model]:
    return case.with_program(tidied(case.program, steps))


def list_unused_inputs(case: Case[Model], session: Session) -> list[str]:
    return [port.name for port in case.program.proto.graph.input if port.name not in case.program.used]


def drop_inputs(case: Case[Model], names: Sequence[str], session: Session) -> Case[Model]:
    draft = case.program.draft()
    protos.forget(draft.graph, set(names), inputs=True)
    return case.with_program(case.program.revised(draft))


UNUSED_INPUTS = Pass("unused inputs", list_unused_inputs, drop_inputs)
TIDY = Pass("unused", list_steps, tidy)
