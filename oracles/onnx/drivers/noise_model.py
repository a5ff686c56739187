"""Makes neighbours of a model that differ from it by no more than rounding does.

Two correct runtimes add in different orders, so their results differ. How much depends on the model: a subtraction of
nearly equal numbers magnifies an error, and a quantiser turns the smallest error into a whole step. Whatever changes
between a model and its neighbours is therefore noise, however large it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .model_io import DTYPES, Message

ROUNDING_ULPS = 4
QUANTISED_ERROR = 2.0**-8  # This relative error moves an 8-bit value by up to one step.
NUDGED_BYTES = 16 << 20  # The smallest weights are nudged, up to this total.
ROUND_STEP = 2.0**-8  # A constant that holds only multiples of this, such as a grid or a mask, is exact on purpose.
FACTORS = 1009  # The random factors repeat after so many elements. It is a prime, so that no two rows get the same.
EXACT_FROM = {"Resize": 1, "Upsample": 1, "Pow": 1, "OneHot": 0, "Range": 0}  # Later operands are never rounded.
RANDOM_OPS = ("Random", "Bernoulli", "Multinomial", "Dropout", "BiasDropout", "Bitmask", "Sampling")


def _graphs(graph: Message) -> Iterator[Message]:
    yield graph
    for node in graph["node"]:
        for attribute in node["attribute"]:
            for body in attribute["g"]:
                yield from _graphs(body)


def _is_quantiser(node: Message) -> bool:
    return any(word in node.one("op_type") for word in ("Quantize", "QLinear", "QGemm", "QAttention", "QOrdered"))


def is_quantised(model: bytes) -> bool:
    """Whether it rounds computed values to steps. Weights that are only stored in few bits add no noise."""
    graphs = _graphs(Message("Model", model).one("graph"))
    return any(_is_quantiser(node) for graph in graphs for node in graph["node"])


def may_be_random(model: bytes) -> bool:
    """Searching the bytes also finds an op inside a function. A false hit costs only a few more runs."""
    return any(name.encode() in model for name in RANDOM_OPS)


def nudged(path: str, feeds: dict[str, Any], seed: int, sign: int) -> tuple[bytes, dict[str, Any]]:
    """The model and its inputs, with their floating-point numbers off by a rounding error.

    Weights are nudged too, because they are the only floating-point numbers that enter a model of integer inputs.
    """
    model, random = Message("Model", Path(path).read_bytes()), np.random.default_rng(seed)
    graphs = list(_graphs(model.one("graph")))
    nodes = [node for graph in graphs for node in graph["node"]]
    quantisers = [node for node in nodes if _is_quantiser(node)]
    scales = {name for node in quantisers for name in node["input"][1:]}
    exact = {
        name for node in nodes for name in node["input"][EXACT_FROM.get(node.one("op_type"), len(node["input"])) :]
    }

    def nudge(name: str, array: Any) -> Any:
        if name in exact or getattr(array, "dtype", np.dtype("O")).kind != "f":
            return array
        error = max(ROUNDING_ULPS * float(np.finfo(array.dtype).eps), QUANTISED_ERROR if quantisers else 0)
        count = min(array.size, FACTORS)
        factors = 1 + sign * error * random.choice([-1, 1], count) * random.uniform(0.5, 1, count)
        result = np.asarray(array * np.resize(factors, array.shape), array.dtype)
        return np.where(np.isfinite(result), result, array)

    constants = [(tensor.one("name"), tensor) for graph in graphs for tensor in graph["initializer"]]
    constants += [(node.one("output"), each.one("t")) for node in nodes for each in node["attribute"] if each["t"]]
    arrays = [(name, tensor, _array(tensor, Path(path).parent)) for name, tensor in constants]
    room = NUDGED_BYTES
    for name, tensor, array in sorted(arrays, key=lambda each: each[2].nbytes):
        room -= array.nbytes
        if array.size and room >= 0 and (name in scales or (array % ROUND_STEP).any()):
            for field in ("float_data", "double_data", "external_data", "data_location"):
                tensor[field].clear()
            tensor["raw_data"][:] = [nudge(name, array).tobytes()]
    return bytes(model), {name: nudge(name, value) for name, value in feeds.items()}


def _array(tensor: Message, folder: Path) -> Any:
    """The elements of a floating-point tensor. Any other gives none."""
    dtype = np.dtype(DTYPES.get(tensor.one("data_type"), "O"))
    place = {entry.one("key"): entry.one("value") for entry in tensor["external_data"]}
    if dtype.kind != "f" or (place and not int(place.get("length", 0))):
        return np.zeros(0)
    if place:
        count = int(place["length"]) // dtype.itemsize
        return np.memmap(folder / place["location"], dtype, "r", int(place.get("offset", 0)), (count,))
    return np.frombuffer(tensor.one("raw_data") or tensor.one("float_data") or tensor.one("double_data"), dtype)


def one_step_off(path: str) -> bytes:
    """The model with one step of the quantiser added wherever a computed value is dequantised for the last time."""
    model = Message("Model", Path(path).read_bytes())
    graph = model.one("graph")
    nodes, last = graph["node"], {port.one("name") for port in graph["output"]}
    computed = {name for node in nodes if node.one("op_type") != "Constant" for name in node["output"]}
    for at, node in reversed(list(enumerate(nodes))):
        if last.isdisjoint(node["output"]):
            continue
        if node.one("op_type") != "DequantizeLinear":
            last.update(() if _is_quantiser(node) else node["input"])
        elif node["input"][0] in computed:
            add, result = Message("Node"), node.one("output")
            node["output"][:] = [f"{result} before one step"]
            add["op_type"].append("Add")
            add["input"].extend([node.one("output"), node["input"][1]])
            add["output"].append(result)
            nodes.insert(at + 1, add)
    return bytes(model)
