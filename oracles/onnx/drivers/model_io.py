"""Reads what an ONNX model says of its inputs, and makes values for them.

It needs only NumPy, because a runtime is often installed without the `onnx` package. The reducer imports it too, and
so knows the very values that a run will get.
"""

from __future__ import annotations

import ast
import math
import operator
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

FREE_DIMENSION = 8  # The size of a symbolic dimension. It is large enough to tell its axis from a broadcast one.
PARAMETER_ELEMENTS = 8  # A tensor of more numbers is data, and no list of axes or scales.
# The element types by their numbers in onnx.proto. Those that NumPy lacks are fed as bit patterns.
DTYPES = dict(enumerate(["f4", "u1", "i1", "u2", "i2", "i4", "i8", "O", "?", "f2", "f8", "u4", "u8", "c8", "c16"], 1))
BFLOAT16 = 16
# The part of onnx.proto that the drivers use: each field's number, and what it holds.
SCHEMA: dict[str, dict[str, tuple[int, Any]]] = {
    "Model": {"graph": (7, "Graph")},
    "Graph": {"node": (1, "Node"), "initializer": (5, "Tensor"), "input": (11, "Value"), "output": (12, "Value")},
    "Node": {"input": (1, str), "output": (2, str), "op_type": (4, str), "attribute": (5, "Attribute")},
    "Attribute": {"t": (5, "Tensor"), "g": (6, "Graph")},
    "Tensor": {
        "data_type": (2, int),
        "float_data": (4, bytes),
        "name": (8, str),
        "raw_data": (9, bytes),
        "double_data": (10, bytes),
        "external_data": (13, "Entry"),
        "data_location": (14, int),
    },
    "Entry": {"key": (1, str), "value": (2, str)},
    "Value": {"name": (1, str), "type": (2, "Type")},
    "Type": {"tensor": (1, "TensorType"), "sequence": (4, "Holder"), "map": (5, "Map"), "optional": (9, "Holder")},
    "TensorType": {"elem_type": (1, int), "shape": (2, "Shape")},
    "Holder": {"elem_type": (1, "Type")},
    "Map": {"key_type": (1, int), "value_type": (2, "Type")},
    "Shape": {"dim": (1, "Dimension")},
    "Dimension": {"dim_value": (1, int), "dim_param": (2, str)},
}
VARINT, DELIMITED, FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}
# Exporters use these in the name of a dimension, as in `past + seq`.
OPERATIONS: dict[str, Any] = {name: getattr(operator, name) for name in ("add", "sub", "floordiv", "mod")}
OPERATIONS.update(mult=operator.mul, div=operator.truediv, usub=operator.neg, min=min, max=max)
OPERATIONS.update(floor=math.floor, ceil=math.ceil, ceiling=math.ceil)


class Message:
    """A protobuf message. Its fields are lists that may be edited, and fields outside SCHEMA are kept as they are."""

    def __init__(self, kind: str, data: bytes | memoryview = b"") -> None:
        self.kind, at, data = kind, 0, memoryview(data)
        self.fields: dict[int, list[Any]] = defaultdict(list)
        while at < len(data):
            tag, at = _read_varint(data, at)
            number, at = (FIXED_WIDTHS[tag & 7], at) if tag & 7 in FIXED_WIDTHS else _read_varint(data, at)
            self.fields[tag].append(number if tag & 7 == VARINT else data[at : at + number])
            at += 0 if tag & 7 == VARINT else number

    def __getitem__(self, name: str) -> list[Any]:
        number, kind = SCHEMA[self.kind][name]
        values = self.fields[number << 3 | (VARINT if kind is int else DELIMITED)]
        for at, value in enumerate(values):
            if isinstance(value, memoryview) and kind is not bytes:
                values[at] = str(value, "utf-8", "surrogateescape") if kind is str else Message(kind, value)
        return values

    def one(self, name: str) -> Any:
        """The value of a field that is not repeated, or its default."""
        kind, values = SCHEMA[self.kind][name][1], self[name]
        return values[-1] if values else Message(kind) if isinstance(kind, str) else kind()

    def __bytes__(self) -> bytes:
        parts = []
        for tag, values in self.fields.items():
            for value in values:
                data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
                data = _varint(data) if isinstance(data, int) else bytes(data)
                parts += [_varint(tag), _varint(len(data)) if tag & 7 == DELIMITED else b"", data]
        return b"".join(parts)


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _varint(value: int) -> bytes:
    return bytes([value & 0x7F | 0x80]) + _varint(value >> 7) if value > 0x7F else bytes([value])


def fed(model: bytes) -> dict[str, Message]:
    """The type of each input that has no default."""
    graph = Message("Model", model).one("graph")
    stored = {tensor.one("name") for tensor in graph["initializer"]}
    return {port.one("name"): port.one("type") for port in graph["input"] if port.one("name") not in stored}


def inputs(path: str, settings: dict[str, str]) -> dict[str, Any]:
    """The values in the .npz beside the model, and made-up ones for its other inputs."""
    saved = Path(path).with_suffix(".npz")
    return completed(Path(path).read_bytes(), dict(np.load(saved)) if saved.exists() else {}, settings)


def completed(model: bytes, given: dict[str, Any], settings: dict[str, str]) -> dict[str, Any]:
    """`dim.NAME=N` sets the symbolic dimensions that match a pattern, and `values` is normal, zeros or positive."""
    types, random = fed(model), np.random.default_rng(0)
    bound: dict[str, int] = {}
    for name in (name for name in types if name in given):
        bound.update(zip((dim.one("dim_param") for dim in _dimensions(types[name])), np.shape(given[name])))
    bound.pop("", None)

    def made_up(declared: Message) -> Any:
        if declared["optional"]:
            return made_up(declared.one("optional").one("elem_type"))
        if declared["sequence"]:
            return [made_up(declared.one("sequence").one("elem_type"))]
        if declared["map"]:
            key = "a" if DTYPES[declared.one("map").one("key_type")] == "O" else 1
            return {key: made_up(declared.one("map").one("value_type")).flat[0:1].tolist()[0]}
        shape = [_size(dim, bound, settings) for dim in _dimensions(declared)]
        return _tensor(declared.one("tensor").one("elem_type"), shape, settings.get("values", "normal"), random)

    return {**given, **{name: made_up(declared) for name, declared in types.items() if name not in given}}


def _dimensions(declared: Message) -> list[Message]:
    return list(declared.one("tensor").one("shape")["dim"])


def _size(dim: Message, bound: dict[str, int], settings: dict[str, str]) -> int:
    if dim["dim_value"] and dim.one("dim_value") < 1 << 63:  # Some exporters write -1 for a free dimension.
        return int(dim.one("dim_value"))

    def symbol(name: str) -> int:
        keys = [key for key in settings if key == f"dim.{name}" or fnmatchcase(f"dim.{name}", key)]
        closest = max(keys, key=lambda key: ("*" not in key, len(key)), default="")
        return bound.get(name, int(settings.get(closest, FREE_DIMENSION)))

    def value(node: Any) -> Any:
        if isinstance(node, (ast.Name, ast.Constant)):
            return symbol(node.id) if isinstance(node, ast.Name) else float(node.value)  # type: ignore[arg-type]
        if isinstance(node, ast.Call):
            return OPERATIONS[node.func.id.lower()](*map(value, node.args))  # type: ignore[attr-defined]
        operands = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
        return OPERATIONS[type(node.op).__name__.lower()](*map(value, operands))

    name = dim.one("dim_param")
    try:
        size = 0 if name in bound or f"dim.{name}" in settings else int(value(ast.parse(name, mode="eval").body))
    except (SyntaxError, AttributeError, KeyError, TypeError, ValueError, ArithmeticError, RecursionError):
        size = 0
    return size if size > 0 else symbol(name)  # A name such as `batch-size` only looks like an expression.


def _tensor(element: int, shape: list[int], values: str, random: Any) -> Any:
    dtype = np.dtype(DTYPES.get(element, "f4" if element == BFLOAT16 else "u1"))
    if dtype.kind == "O":
        return np.full(shape, "1.0", dtype)
    if values == "zeros":
        array = np.zeros(shape, dtype)
    elif dtype.kind in "fc":
        array = np.asarray(
            random.uniform(1, 2, shape) if values == "positive" else random.standard_normal(shape), dtype
        )
    else:
        array = np.full(shape, 2 if values == "positive" else 1, dtype)
    return np.asarray(array.view("u4") >> 16, "u2") if element == BFLOAT16 else array


def check_shapes(path: str, results: dict[str, Any]) -> None:
    """Exit if a result has another shape than the model declares."""
    with open(path, "rb") as file:
        outputs = Message("Model", file.read()).one("graph")["output"]
    for port in outputs:
        for declared in port.one("type").one("tensor")["shape"] if port.one("name") in results else ():
            shape, sizes = np.shape(results[port.one("name")]), [dim["dim_value"] for dim in declared["dim"]]
            if len(sizes) != len(shape) or any(size not in ([], [real]) for size, real in zip(sizes, shape)):
                raise SystemExit(f"{port.one('name')} has the shape {shape}")
