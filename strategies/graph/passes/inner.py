"""Remove ops inside a body. What they computed comes in from a new input, and what they read goes out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reducer.contracts import Case, Pass, Session

from ...common import dataflow
from ..graph import ACCUMULATE, INPUT, MIRAGE, OUTPUT, Graph, Op, Value
from ..mending import mended, swept
from ..program import GraphProgram, with_ops
from ..rules import accumulated

WHOLE = [-1, -1, -1]  # With this map, every block of the grid sees the whole tensor.


def list_inner(case: Case[GraphProgram], session: Session) -> list[int]:
    return [inner.id for op in case.program.graph.ops for inner in op.body or () if not inner.is_glue]


class _Cut:
    def __init__(self, graph: Graph, body: Sequence[Op], names: Iterator[str]) -> None:
        self.graph, self.body, self.names = graph, body, names
        self.mirage = graph.dialect == MIRAGE
        self.after = accumulated(body) if self.mirage else set()
        self.before: list[Op] = []  # These are new ports of the level around the body.
        self.behind: list[Op] = []

    def like(self, value: Value) -> Value:
        return Value(next(self.names), value.shape, value.dtype)

    def entering(self, value: Value) -> list[Op]:
        outer, tile = self.like(value), self.like(value) if value.name in self.after else value
        self.before.append(Op(INPUT, (), (outer,)))
        port = Op(INPUT, (outer.name,), (tile,), {"input_map": WHOLE, "forloop_dim": -1} if self.mirage else {})
        return [port] if tile is value else [port, Op(ACCUMULATE, (tile.name,), (value,))]

    def leaving(self, value: Value) -> list[Op]:
        """Only an accumulated value may leave a Mirage body."""
        total = self.like(value) if self.mirage and value.name not in self.after else value
        outer = self.like(value)
        self.behind.append(Op(OUTPUT, (outer.name,)))
        attrs = next((op.attrs for op in self.body if op.kind == OUTPUT), {"output_map": WHOLE} if self.mirage else {})
        port = Op(OUTPUT, (total.name,), (outer,), attrs)
        return [port] if total is value else [Op(ACCUMULATE, (value.name,), (total,)), port]

    def without(self, gone: set[int]) -> tuple[Op, ...]:
        lost = {name for op in self.body if op.id in gone for name in op.writes}
        kept = [op for op in self.body if op.id not in gone and (op.kind != OUTPUT or lost.isdisjoint(op.reads))]
        kept = list(swept(kept, self.graph, glue_only=True))
        values = self.graph.values
        first = [op for name in dataflow.free_values(kept) if name in lost for op in self.entering(values[name])]
        leaving = {name for op in kept if op.kind == OUTPUT for name in op.writes}
        stranded = [name for name in dataflow.stranded(kept, self.graph.used) if name not in leaving]
        return (*first, *kept, *(op for name in stranded for op in self.leaving(values[name])))


def remove(case: Case[GraphProgram], ids: Sequence[int], session: Session) -> Case[GraphProgram] | None:
    graph, gone, ops = case.program.graph, set(ids), []
    names = graph.fresh_names()
    for op in graph.ops:
        if op.body and any(inner.id in gone for inner in op.body):
            cut = _Cut(graph, op.body, names)
            body = cut.without(gone)
            ops += [*cut.before, replace(op, body=body), *cut.behind] if body else []
        else:
            ops.append(op)
    return with_ops(case, mended(ops, graph))


INNER = Pass("ops in bodies", list_inner, remove)
