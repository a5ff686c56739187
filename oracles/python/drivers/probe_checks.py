"""The values that the program's own check compares.

Deleting a part of either side of a check keeps it failing, so its failure alone says nothing. A candidate has the
input's bug only if both sides still have the input's values. Each side is reduced to a few projections, whose distance
stands for that of the whole arrays. The difference of the sides is projected too, so that one wrong element counts.
"""

from __future__ import annotations

import ast
import contextlib
import hashlib
import math
import sys
import traceback
from types import FrameType
from typing import Any, Callable, Iterator, Sequence

from ...common.drivers.comparer import SAME_VALUE, distance
from .probe_source import evaluate, own_file, source

FREQUENCIES = (0.0, 0.37, 0.91, 1.43, 1.97, 2.39, 2.81, 3.07)
MOST_ELEMENTS = 1 << 22  # A larger array is sampled.

listeners: list[Callable[[FrameType, Any], None]] = []  # Each gets the frame and the syntax of a check that fails.


def failed_check(error: BaseException) -> tuple[FrameType, Any] | None:
    """The program's innermost frame and the condition or call that failed there, if the error is that of a check."""
    steps = [step for step in traceback.walk_tb(error.__traceback__) if own_file(step[0].f_code.co_filename)]
    if not steps or (isinstance(error, SystemExit) and not error.code):
        return None
    frame, line = steps[-1]
    if not frame.f_code.co_filename.endswith(".py"):
        return None
    text = source(frame.f_code.co_filename)
    node = text.conditions.get(line) or (text.evaluated.get(line) if isinstance(error, AssertionError) else None)
    return (frame, node) if node else None


def operands(node: Any) -> Iterator[Any]:
    """The expressions that a check compares: `a` and `b` in `not allclose(a, b)` and in `(a == b).all()`."""
    if isinstance(node, ast.Compare):
        yield from (node.left, *node.comparators)
    elif isinstance(node, ast.UnaryOp):
        yield from operands(node.operand)
    elif isinstance(node, ast.BoolOp):
        for value in node.values:
            yield from operands(value)
    elif isinstance(node, ast.Call) and len(node.args) == 1 and isinstance(node.func, ast.Attribute):
        yield from (node.func.value, *operands(node.args[0]))
    elif isinstance(node, ast.Call) and node.args:
        yield from node.args
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        yield from operands(node.func.value)
    else:
        yield node


def fingerprint(frame: FrameType, node: Any) -> tuple[Any, ...]:
    values = []
    for operand in operands(node):
        with contextlib.suppress(Exception):
            values += _leaves(evaluate(operand, frame))
    arrays = [_flat(value) for value in values if hasattr(value, "shape") and hasattr(value, "dtype")]
    if len(arrays) == 2 and type(arrays[0]) is type(arrays[1]) and arrays[0].shape == arrays[1].shape:
        arrays.append(arrays[0] - arrays[1])
    plain = [value for value in values if value is None or type(value) in (bool, int, str, bytes)]
    numbers = [[value] for value in values if type(value) is float and math.isfinite(value)]
    return (hashlib.sha1(repr(plain).encode()).hexdigest(), *numbers, *map(_projected, arrays))


def alike(old: Sequence[Any], new: Sequence[Any]) -> bool:
    """An edit may reorder a sum or change a precision, and so change the rounding."""
    distances = (distance(list(one), list(other)) for one, other in zip(new[1:], old[1:]))
    return len(old) == len(new) and old[0] == new[0] and all(each <= SAME_VALUE for each in distances)


def seed() -> None:
    """A program that sets no seed must still draw the same values in each run."""
    for module, function in (("random", "seed"), ("numpy.random", "seed"), ("torch", "manual_seed")):
        if module in sys.modules:
            getattr(sys.modules[module], function)(0)


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple, dict)):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)]
    return [value]


def _flat(value: Any) -> Any:
    """A bounded number of the array's elements, as finite doubles."""
    if hasattr(value, "detach"):
        flat = value.detach().flatten()
        return flat[:: len(flat) // MOST_ELEMENTS + 1].cpu().double().nan_to_num(1e3, 1e4, -1e4)
    numpy = sys.modules["numpy"]
    flat = numpy.ravel(value)
    return numpy.nan_to_num(flat[:: len(flat) // MOST_ELEMENTS + 1].astype(float), nan=1e3, posinf=1e4, neginf=-1e4)


def _projected(flat: Any) -> list[float]:
    library = sys.modules["torch" if hasattr(flat, "detach") else "numpy"]
    places = library.arange(len(flat), dtype=flat.dtype)
    return [float((flat * library.cos(places * frequency)).sum()) for frequency in FREQUENCIES]
