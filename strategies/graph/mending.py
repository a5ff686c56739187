"""Makes a graph whole again after ops have been taken out of it."""

from collections.abc import Sequence
from dataclasses import replace

from ..common import dataflow
from .graph import INPUT, OUTPUT, Graph, Op


def _left_unused(op: Op, old: Graph, live: set[str]) -> bool:
    """An op that was unused before may be the very fault, so only those that an edit has orphaned count."""
    return not old.used.isdisjoint(op.writes) and live.isdisjoint(op.writes)


def swept(ops: Sequence[Op], old: Graph, glue_only: bool = False, live: set[str] | None = None) -> tuple[Op, ...]:
    """Without the ops that have lost their last reader. With `glue_only`, what computes stays, to become an output."""
    live, kept = set() if live is None else live, []
    for op in reversed(ops):
        if _left_unused(op, old, live) and (not glue_only or (op.is_glue and op.kind != OUTPUT)):
            continue
        if op.body is not None:
            op = replace(op, body=swept(op.body, old, glue_only, live))
        live.update(op.inputs)
        kept.append(op)
    return tuple(reversed(kept))


def mended(ops: Sequence[Op], old: Graph) -> tuple[Op, ...]:
    """A value that has lost its op becomes an input, and one that has lost its readers an output."""
    computed = {name for op in ops if not op.is_port for name in op.writes}
    once_computed = {name for op in old.ops if not op.is_port for name in op.writes}
    lost = once_computed - computed
    kept = swept([op for op in ops if op.kind != OUTPUT or lost.isdisjoint(op.reads)], old, glue_only=True)
    inputs = [Op(INPUT, (), (old.values[name],)) for name in dataflow.free_values(kept)]
    outputs = [Op(OUTPUT, (name,)) for name in dataflow.stranded(kept, old.used)]
    return (*inputs, *kept, *outputs)
