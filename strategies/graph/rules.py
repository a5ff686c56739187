"""Mirage's rules for shapes, maps and accumulation, as its `create_*_op` functions have them in release 0.2.2.

An edit changes inputs and wiring alone. Every other shape follows from here, and an illegal candidate costs no run.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from .graph import ACCUMULATE, INPUT, OUTPUT, Graph, Op, Shape, Value

UNARY = ("exp", "silu", "square", "sqrt")
BINARY = ("add", "mul", "div")
SHARED_MEMORY = 96 * 1024
_WIDTHS = {"int8": 1, "float32": 4, "float64": 8}


class Illegal(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise Illegal


def _with(shape: Shape, axis: int, size: int) -> Shape:
    _require(0 <= axis < len(shape))
    return (*shape[:axis], size, *shape[axis + 1 :])


def _splits(op: Op, block: Op) -> list[tuple[int, int]]:
    """Each axis that the grid or the loop divides at this port, and into how many parts."""
    grid = zip(op.attrs[f"{op.kind}_map"], block.attrs["grid_dim"], strict=True)
    splits = [(axis, parts) for axis, parts in grid if parts > 1]
    splits.append((op.attrs.get("forloop_dim", -1), block.attrs["forloop_range"]))
    return [(axis, parts) for axis, parts in splits if axis >= 0]


def _shape(op: Op, shapes: Sequence[Shape], block: Op | None) -> Shape | None:
    """The shape of the op's result, or None for an op that these rules do not know."""
    first = shapes[0] if shapes else ()
    if op.is_port and block:
        for axis, parts in _splits(op, block):
            _require(op.kind == OUTPUT or first[axis] % parts == 0)
            first = _with(first, axis, first[axis] * parts if op.kind == OUTPUT else first[axis] // parts)
        return first
    if op.kind in (*UNARY, "rms_norm"):
        return first
    if op.kind in BINARY:
        pairs = list(zip(*shapes, strict=True))
        _require(all(one == other or 1 in (one, other) for one, other in pairs))
        return tuple(map(max, pairs))
    if op.kind == "matmul":
        _, second = shapes
        _require(len(first) == len(second) and first[-1] == second[-2] and first[:-2] == second[:-2])
        _require(not block or math.prod(first[:-2]) == 1)
        return (*first[:-1], second[-1])
    if op.kind == "reduction":
        return _with(first, op.attrs["dim"], 1)
    if op.kind == "concat":
        axis = op.attrs["dim"]
        _require(_with(first, axis, 0) == _with(shapes[1], axis, 0))
        return _with(first, axis, first[axis] + shapes[1][axis])
    if op.kind == ACCUMULATE and block:
        how = op.attrs.get("acc")
        return (*first[:-1], block.attrs["reduction_dimx"] if how == "sum_todimx" else 1) if how else first
    return None


def _shared_bytes(op: Op) -> int:
    in_place = op.kind in UNARY or (op.is_glue and op.kind != INPUT)
    return 0 if in_place else sum(math.prod(value.shape) * _WIDTHS.get(value.dtype, 2) for value in op.outputs)


def accumulated(body: Sequence[Op]) -> set[str]:
    """The values that exist only once the loop has ended."""
    after: set[str] = set()
    for op in body:
        if op.kind == ACCUMULATE or not after.isdisjoint(op.reads):
            after.update(op.writes)
    return after


def restrided(strides: Sequence[int], old: Shape, new: Shape) -> list[int]:
    """Strides for the new shape that keep the order of the axes in memory."""
    if old == new or len(strides) != len(new):
        return list(strides)
    result, step = [0] * len(new), 1
    for axis in sorted(range(len(new)), key=lambda axis: (strides[axis], old[axis] > 1, -axis)):
        result[axis], step = step, step * new[axis]
    return result


def dense(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class _Walk:
    def __init__(self, old: Mapping[str, Value]) -> None:
        self.old = old
        self.values: dict[str, Value] = {}
        self.illegal: set[int] = set()

    def level(self, ops: Sequence[Op], block: Op | None) -> tuple[Op, ...]:
        after, done = accumulated(ops), []
        for op in ops:
            try:
                op = self._op(op, block, after)
            # Attributes come from the user's JSON, so they may have any type.
            except (Illegal, LookupError, ValueError, TypeError, ZeroDivisionError):
                self.illegal.add(op.id)
            self.values.update((value.name, value) for value in op.outputs)
            done.append(op)
        if block and sum(map(_shared_bytes, done)) > SHARED_MEMORY:
            self.illegal.add(block.id)
        return tuple(done)

    def _op(self, op: Op, block: Op | None, after: set[str]) -> Op:
        if op.body is not None:
            return replace(op, body=self.level(op.body, op))
        operands = [self.values[name] for name in op.inputs]
        if op.is_port and not block:
            value = (*op.outputs, *operands)[0]
            old = self.old.get(value.name, value).shape
            strides = {
                key: restrided(each, old, value.shape) for key, each in op.attrs.items() if key.endswith("strides")
            }
            return op.having(**strides) if strides else op
        if block and op.kind != INPUT:
            # An output reads after the loop, an accumulation inside it, and no op does both.
            late = {name in after for name in op.inputs}
            _require(late == {op.kind == OUTPUT} if op.kind in (OUTPUT, ACCUMULATE) else len(late) <= 1)
        shape = _shape(op, [value.shape for value in operands], block)
        if shape is None:
            return replace(op, outputs=tuple(self._unknown(value, operands) for value in op.outputs))
        if "normalized_shape" in op.attrs:
            rank, before = len(op.attrs["normalized_shape"]), op.outputs[0].shape if op.outputs else shape
            _require(rank <= len(shape) and op.attrs["normalized_shape"] == list(before[len(before) - rank :]))
            op = op.having(normalized_shape=list(shape[len(shape) - rank :]))
        if all(value.type == (shape, operands[0].dtype) for value in op.outputs):
            return op
        return replace(op, outputs=tuple(replace(value, shape=shape, dtype=operands[0].dtype) for value in op.outputs))

    def _unknown(self, result: Value, operands: Sequence[Value]) -> Value:
        """An op of a newer release: its result is taken to follow an operand that had the same shape."""
        before = [self.old.get(value.name, value) for value in operands]
        for old, new in zip(before, operands, strict=True):
            if old.shape == result.shape:
                return replace(result, shape=new.shape)
        _require([value.shape for value in before] == [value.shape for value in operands])
        return result


@lru_cache(maxsize=8)
def illegal(graph: Graph) -> frozenset[int]:
    """The ops that break a rule as the graph stands."""
    walk = _Walk(graph.values)
    walk.level(graph.ops, None)
    return frozenset(walk.illegal)


def settled(old: Graph, ops: Sequence[Op]) -> tuple[Op, ...] | None:
    """The ops with the types that they now have. An op that was illegal before may be the failure, and is let be."""
    walk = _Walk(old.values)
    result = walk.level(ops, None)
    return result if walk.illegal <= illegal(old) else None
