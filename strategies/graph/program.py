"""Graphs as a program, in the form that the command reads."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from reducer.contracts import Case, TextProgram

from . import mirage_json, plain_json, rules
from .graph import INPUT, MIRAGE, Graph, Op
from .script import to_script

COMPANION = "graph.json"


class Form(Enum):
    SCRIPT = auto()
    PLAIN = auto()
    MIRAGE = auto()
    CHECKPOINT = auto()


class GraphProgram(TextProgram):
    """Only a checkpoint starts with several graphs. Passes edit the last, which is soon the only one."""

    def __init__(self, graphs: Sequence[Graph], form: Form) -> None:
        self.graphs, self.form = tuple(graphs), form
        self.language = "python" if form is Form.SCRIPT else "json"

    @property
    def graph(self) -> Graph:
        return self.graphs[-1]

    @property
    def name(self) -> str:
        return "repro.py" if self.form is Form.SCRIPT else "repro.json"

    @cached_property
    def text(self) -> str:
        if self.form is Form.SCRIPT:
            return to_script(self.graphs)
        if self.form is Form.PLAIN:
            return plain_json.write(self.graph)
        return mirage_json.write(self.graphs, self.form is Form.CHECKPOINT)

    @cached_property
    def units(self) -> int:
        return sum(len(graph.all_ops) for graph in self.graphs)

    @cached_property
    def size(self) -> tuple[Any, ...]:
        """Ops that compute come first, since a cut pays for removing one with an input and an output."""
        ops = [op for graph in self.graphs for op in graph.all_ops]
        volume = sum(math.prod(op.outputs[0].shape) for graph in self.graphs for op in graph.ops if op.kind == INPUT)
        ranges = sum(_total(value) for op in ops if op.body is not None for value in op.attrs.values())
        attributes = sum(len(op.attrs) for op in ops)  # Mirage's JSON is no shorter for one that is at its default
        computing = sum(not op.is_glue for op in ops)
        return len(self.graphs), computing, len(ops), volume, ranges, attributes, *super().size[1:]

    def emptied(self) -> "GraphProgram":
        return GraphProgram([Graph((), dialect=self.graph.dialect)], self.form)

    def companions(self) -> dict[str, bytes]:
        alone = self.form is not Form.PLAIN and len(self.graphs) == 1
        return {COMPANION: plain_json.write(self.graph).encode()} if alone else {}


def _total(value: Any) -> int:
    """The sum of the integers in an attribute."""
    if isinstance(value, list):
        return sum(map(_total, value))
    return abs(value) if type(value) is int else 0


def with_graph(case: Case[GraphProgram], graph: Graph) -> Case[GraphProgram]:
    return case.with_program(GraphProgram([*case.program.graphs[:-1], graph], case.program.form))


def with_ops(case: Case[GraphProgram], ops: Sequence[Op]) -> Case[GraphProgram] | None:
    """The case with these ops, or None where the builder would refuse them."""
    graph = case.program.graph
    legal = rules.settled(graph, ops) if graph.dialect == MIRAGE else tuple(ops)
    return None if legal is None else with_graph(case, replace(graph, ops=legal))
