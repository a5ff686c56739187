"""Graphs that are one change away: another op, an attribute at its default, a dimension doubled, another target."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reducer.contracts import Case, Variant

from .graph import DEFAULT_DTYPE, INPUT, MIRAGE, Op, mapped
from .passes import attributes, dimensions, options
from .program import GraphProgram, with_graph, with_ops

_NEIGHBOURS = {"square": "exp", "sqrt": "exp", "silu": "exp", "exp": "silu", "mul": "add", "div": "add", "add": "mul"}
_TARGETS = (80, 90)


def _replacing(case: Case[GraphProgram], new: Op) -> Case[GraphProgram] | None:
    return with_ops(case, mapped(case.program.graph.ops, lambda op: new if op.id == new.id else op))


def _changes(case: Case[GraphProgram]) -> Iterator[tuple[str, Case[GraphProgram] | None]]:
    graph = case.program.graph
    ops = {op.id: op for op in graph.all_ops}
    inputs = {op.writes[0]: number for number, op in enumerate((op for op in graph.ops if op.kind == INPUT), 1)}

    def called(op: Op) -> str:
        return f"input {inputs[op.writes[0]]}" if op.writes and op.writes[0] in inputs else op.kind

    for id, name in attributes.list_attributes(case):
        yield f"{called(ops[id])} with its default {name}", attributes.drop(case, [(id, name)])
    for option in options.list_options(case):
        yield f"{option[0]} without {option[1]}", options.drop(case, [option])
    for size, group in reversed(dimensions.axes(graph).items()):
        parts = {f"every dimension {size} -> {2 * size}": group}
        if graph.dialect == MIRAGE and len(group) > 1:
            parts |= {
                f"dimension {axis} of input {inputs[name]}: {size} -> {2 * size}": [(name, axis)]
                for name, axis in group
            }
        for change, part in parts.items():
            yield change, dimensions.resized(case, dimensions.Resize(tuple((axis, 2 * size) for axis in part)))
    for op in graph.all_ops if graph.dialect == MIRAGE else ():
        if op.kind in _NEIGHBOURS:
            yield f"{op.kind} -> {_NEIGHBOURS[op.kind]}", _replacing(case, replace(op, kind=_NEIGHBOURS[op.kind]))
        if op.kind == INPUT and not op.inputs and (value := op.outputs[0]).dtype == DEFAULT_DTYPE:
            wider = replace(op, outputs=(replace(value, dtype="float32"),))
            yield f"{called(op)}: {DEFAULT_DTYPE} -> float32", _replacing(case, wider)
    for call in graph.calls:
        for target in _TARGETS if "target_cc" in call.options else ():
            other = replace(call, options={**call.options, "target_cc": target})
            calls = tuple(other if each is call else each for each in graph.calls)
            yield f"target_cc {call.options['target_cc']} -> {target}", with_graph(case, replace(graph, calls=calls))


def variants(case: Case[Any]) -> Iterator[Variant]:
    return (Variant(change, other) for change, other in _changes(case) if other and other.digest != case.digest)
