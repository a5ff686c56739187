"""A typed dataflow graph with nested levels. It is immutable, and every value has one name across all levels.

An op with a body has no operands or results of its own: the body's `input` ops read values of the level around it, and
its `output` ops write values there.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

INPUT, OUTPUT, ACCUMULATE = "input", "output", "forloop_accum"
MIRAGE = "mirage"
DEFAULT_DTYPE = "float16"  # Mirage's inputs have this type unless they are given another.
# Mirage takes these arguments in this order.
BLOCK_ATTRIBUTES = ("grid_dim", "block_dim", "forloop_range", "reduction_dimx")

Shape = tuple[int, ...]

_ids = itertools.count()


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape = ()
    dtype: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False)  # These fields of a file only pass through.

    @property
    def type(self) -> tuple[Shape, str]:
        return self.shape, self.dtype


@dataclass(frozen=True, eq=False)
class Op:
    kind: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[Value, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    body: tuple["Op", ...] | None = None
    # This names the parameter of each input, where the inputs are not the first arguments.
    operands: tuple[str, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)
    id: int = field(default_factory=lambda: next(_ids))  # An op keeps its id through edits.

    @cached_property
    def reads(self) -> tuple[str, ...]:
        if self.body is None:
            return self.inputs
        return tuple(name for op in self.body if op.kind == INPUT for name in op.inputs)

    @cached_property
    def results(self) -> tuple[Value, ...]:
        if self.body is None:
            return self.outputs
        return tuple(value for op in self.body if op.kind == OUTPUT for value in op.outputs)

    @cached_property
    def writes(self) -> tuple[str, ...]:
        return tuple(value.name for value in self.results)

    @property
    def key(self) -> int:
        return self.id

    @property
    def kinds(self) -> set[str]:
        return {op.kind for op in everything([self]) if not op.is_port}

    @property
    def is_port(self) -> bool:
        return self.kind in (INPUT, OUTPUT)

    @property
    def is_glue(self) -> bool:
        """It computes nothing, and is what a cut adds to stay legal."""
        return self.is_port or (self.kind == ACCUMULATE and not self.attrs.get("acc"))

    def having(self, **attrs: Any) -> "Op":
        return replace(self, attrs={**self.attrs, **attrs})

    def lacking(self, names: Iterable[str]) -> "Op":
        gone = set(names)
        return replace(self, attrs={name: value for name, value in self.attrs.items() if name not in gone})


@dataclass(frozen=True)
class Call:
    """What is done with the finished graph."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    function: bool = False  # It takes the graph as an argument, and is no method of it.


def everything(ops: Iterable[Op]) -> Iterator[Op]:
    for op in ops:
        yield op
        yield from everything(op.body or ())


def mapped(ops: Iterable[Op], change: Callable[[Op], Op | None]) -> tuple[Op, ...]:
    """Change or remove ops at every level."""
    changed = (new for op in ops if (new := change(op)))
    return tuple(op if op.body is None else replace(op, body=mapped(op.body, change)) for op in changed)


@dataclass(frozen=True, eq=False)
class Graph:
    ops: tuple[Op, ...]
    calls: tuple[Call, ...] = ()
    dialect: str = ""

    @cached_property
    def all_ops(self) -> list[Op]:
        return list(everything(self.ops))

    @cached_property
    def values(self) -> dict[str, Value]:
        return {value.name: value for op in self.all_ops for value in op.outputs}

    @cached_property
    def used(self) -> set[str]:
        return {name for op in self.all_ops for name in op.inputs}

    @property
    def levels(self) -> list[tuple[Op, ...]]:
        return [self.ops, *(op.body for op in self.all_ops if op.body is not None)]

    def fresh_names(self) -> Iterator[str]:
        return (name for number in itertools.count() if (name := f"v{number}") not in self.values)
