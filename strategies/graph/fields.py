"""Checks on parsed JSON, and on the wiring that it describes. Each message names the place."""

import graphlib
import keyword
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from .graph import INPUT, OUTPUT, Op, Shape

T = TypeVar("T")

DEEPEST = 16
_KINDS = {dict: "an object", list: "an array", str: "a string", int: "an integer", bool: "true or false"}


class Malformed(Exception):
    def __init__(self, place: str, fault: str) -> None:
        super().__init__(f"{place or 'the top level'} {fault}")


def expect(value: Any, kind: type[T], place: str) -> T:
    if type(value) is not kind:
        raise Malformed(place, f"must be {_KINDS[kind]}" if value is not None else "is missing")
    return value


def field(holder: Mapping[str, Any], name: str, kind: type[T], place: str, default: T | None = None) -> T:
    value = holder.get(name)
    return expect(default if value is None else value, kind, f"{place}.{name}".lstrip("."))


def others(holder: Mapping[str, Any], known: Sequence[str]) -> dict[str, Any]:
    """The fields that only pass through."""
    return {key: value for key, value in holder.items() if key not in known}


def shape(sizes: Sequence[Any], place: str) -> Shape:
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise Malformed(place, "must hold sizes: integers that are not negative")
    return tuple(sizes)


def word(name: str, place: str) -> str:
    """What is written into a script as code must be a plain name."""
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
        raise Malformed(place, f"is {name!r}, which is no name that Mirage could have")
    return name


def wired(ops: Sequence[Op], places: Mapping[int, str], outer: set[str] | None, seen: set[str]) -> tuple[Op, ...]:
    """The ops of one level, in an order in which each value is written before it is read.

    `outer` holds the values of the level around it, if there is one, and `seen` those of all levels so far.
    """
    writer = {}
    for at, op in enumerate(ops):
        for name in op.writes if outer is None or op.kind != OUTPUT else ():
            if name in seen:
                raise Malformed(places[op.id], f"writes the tensor {name!r}, which another op writes too")
            seen.add(name)
            writer[name] = at
    sources: dict[int, list[int]] = {}
    for at, op in enumerate(ops):
        entering = outer is not None and op.kind == INPUT
        for name in op.reads:
            if name not in (outer if outer is not None and entering else writer):
                raise Malformed(places[op.id], f"reads the tensor {name!r}, which no op of its graph writes")
        sources[at] = [] if entering else [writer[name] for name in op.reads]
    order: Sequence[int] = range(len(ops))
    if any(source >= at for at, each in sources.items() for source in each):
        try:
            order = list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError as error:
            cycle = " -> ".join(places[ops[at].id] for at in error.args[1][:8])
            raise Malformed(places[ops[error.args[1][0]].id], f"is part of a cycle ({cycle})") from None
    visible = set(writer)
    return tuple(
        op if op.body is None else replace(op, body=wired(op.body, places, visible, seen))
        for op in (ops[at] for at in order)
    )
