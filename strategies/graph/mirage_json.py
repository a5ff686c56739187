"""Mirage's own JSON, as `to_json` in its src/kernel/graph.cc writes it. A checkpoint is an array of such graphs."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .fields import Malformed, expect, field, others, shape, wired, word
from .graph import ACCUMULATE, BLOCK_ATTRIBUTES, INPUT, MIRAGE, OUTPUT, Graph, Op, Value
from .rules import BINARY, UNARY, accumulated, dense

DTYPES = {900: "int8", 910: "uint16", 920: "bfloat16", 921: "float16", 930: "float32", 940: "float64"}
MOST_DIMS = 4  # `dim` is a C array of this length
FIRST_GUIDS = {"kn": 10_000_000, "tb": 20_000_000}
_ACCUMULATIONS = {
    "accum_nored": None,
    "accum_red_ld_sum": "sum",
    "accum_red_ld_mean": "mean",
    "accum_red_ld_rms": "rms",
    "accum_redtox_ld_sum": "sum_todimx",
}
_ALONG = re.compile(r"(reduction|concat)_(\d)(_to_dimx)?")
_KNOWN = (*UNARY, *BINARY, "matmul", "rms_norm", INPUT, OUTPUT, "customized")
_WIRING = ("op_type", "input_tensors", "output_tensors", "dtensor", "bgraph")
_TENSOR = ("guid", "num_dims", "dim", "data_type", "after_accum")


def _triple(holder: Mapping[str, Any], key: str, place: str) -> list[int]:
    return [field(field(holder, key, dict, place), axis, int, f"{place}.{key}") for axis in "xyz"]


def _xyz(triple: Sequence[int]) -> dict[str, int]:
    return dict(zip("xyz", triple, strict=True))


class _Reader:
    def __init__(self) -> None:
        self.places: dict[int, str] = {}

    def tensor(self, entry: Any, place: str, scope: str) -> Value:
        entry = expect(entry, dict, place)
        dims = shape(field(entry, "dim", list, place)[: field(entry, "num_dims", int, place)], f"{place}.dim")
        code = field(entry, "data_type", int, place)
        extra = others(entry, _TENSOR)
        return Value(f"{scope}{field(entry, 'guid', int, place)}", dims, DTYPES.get(code, f"type_{abs(code)}"), extra)

    def tensors(self, entry: Mapping[str, Any], key: str, place: str, scope: str) -> tuple[Value, ...]:
        listed = enumerate(field(entry, key, list, place, []))
        return tuple(self.tensor(each, f"{place}.{key}[{at}]", scope) for at, each in listed)

    def op(self, entry: Any, place: str, scope: str, outer: tuple[list[Value], list[Value]] | None = None) -> Op:
        """`outer` holds the customized op's operands and results that the body's ports have not yet taken."""
        level, entry = "tb" if outer else "kn", expect(entry, dict, place)
        spelt = field(entry, "op_type", str, place)
        if not (match := re.fullmatch(rf"{level}_(\w+)_op", spelt)):
            raise Malformed(f"{place}.op_type", f"is the unknown op {spelt!r}; ops there are named {level}_NAME_op")
        kind, attrs, body = word(match[1], f"{place}.op_type"), dict[str, Any](), None
        inputs, outputs = (self.tensors(entry, key, place, scope) for key in ("input_tensors", "output_tensors"))
        extra = others(entry, _WIRING)
        if kind == "customized" and not outer:
            block, inner = field(entry, "bgraph", dict, place), f"{place}.bgraph"
            attrs = {
                key: _triple(block, key, inner) if key.endswith("_dim") else field(block, key, int, inner)
                for key in BLOCK_ATTRIBUTES
            }
            ports, listed = (list(inputs), list(outputs)), enumerate(field(block, "operators", list, inner, []))
            own_scope = f"{len(self.places)}:"  # Two bodies may use the same guids.
            body = tuple(self.op(each, f"{inner}.operators[{at}]", own_scope, ports) for at, each in listed)
            extra["bgraph"] = others(block, (*BLOCK_ATTRIBUTES, "operators"))
            inputs = outputs = ()
        elif kind in (INPUT, OUTPUT):
            if (len(inputs), len(outputs)) != ((0, 1) if kind == INPUT else (1, 0)):
                raise Malformed(place, f"must have one {'output' if kind == INPUT else 'input'} tensor and no other")
            if outer:
                if not (waiting := outer[kind == OUTPUT]):
                    raise Malformed(place, f"has no {kind} tensor of the customized op left to stand for")
                inputs, outputs = ((waiting.pop(0),), outputs) if kind == INPUT else (inputs, (waiting.pop(0),))
                attrs = {f"{kind}_map": _triple(entry, f"{kind}_map", place)}
                attrs |= {"forloop_dim": field(entry, "forloop_dim", int, place)} if kind == INPUT else {}
            elif strides := list(shape(field(entry, f"{kind}_strides", list, place, []), f"{place}.{kind}_strides")):
                attrs = {} if strides == dense((*inputs, *outputs)[0].shape) else {"strides": strides}
        elif kind in _ACCUMULATIONS:
            kind, attrs = ACCUMULATE, {"acc": _ACCUMULATIONS[kind]} if _ACCUMULATIONS[kind] else {}
        elif along := _ALONG.fullmatch(kind):
            kind, attrs = along[1] + (along[3] or ""), {"dim": int(along[2])}
        elif kind == "rms_norm" and not outer and inputs:
            # The file does not hold this shape, and the last dimension is the usual one.
            attrs = {"normalized_shape": list(inputs[0].shape[-1:])}
        elif kind not in _KNOWN:
            attrs, extra = {word(key, f"a key of {place}"): value for key, value in extra.items()}, {}
        op = Op(kind, tuple(value.name for value in inputs), outputs, attrs, body, extra=extra)
        self.places[op.id] = place
        return op


def is_checkpoint(document: Sequence[Any]) -> bool:
    return bool(document) and isinstance(document[0], list)


def read(document: Sequence[Any]) -> tuple[Graph, ...]:
    graphs = []
    for number, entries in enumerate(document if is_checkpoint(document) else [document]):
        reader, place = _Reader(), f"[{number}]" if is_checkpoint(document) else ""
        ops = [reader.op(entry, f"{place}[{at}]", "") for at, entry in enumerate(expect(entries, list, place))]
        graphs.append(Graph(wired(ops, reader.places, None, set()), dialect=MIRAGE))
    return tuple(graphs)


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self.values = graph.values
        self.after = {name for body in graph.levels[1:] for name in accumulated(body)}
        self.guids: dict[str, int] = {}
        self.counters = {level: itertools.count(first) for level, first in FIRST_GUIDS.items()}

    def tensor(self, name: str, level: str) -> dict[str, Any]:
        value = self.values[name]
        if name not in self.guids:
            self.guids[name] = next(self.counters[level])
        codes = {dtype: code for code, dtype in DTYPES.items()}
        entry = {"layout": "DmemRowMajor"} if level == "kn" else {"layout": "SmemRowMajor", "smem_offset": 0}
        return {
            **entry,
            **value.extra,
            **({"after_accum": name in self.after} if level == "tb" else {}),
            "data_type": codes.get(value.dtype) or int(value.dtype.removeprefix("type_")),
            "dim": [*value.shape, *[0] * (MOST_DIMS - len(value.shape))],
            "num_dims": len(value.shape),
            "guid": self.guids[name],
        }

    def op(self, op: Op, level: str) -> dict[str, Any]:
        kind, entry, reads, writes = op.kind, dict(op.extra), op.reads, op.writes
        if op.body is not None:
            block = {key: _xyz(value) if isinstance(value, list) else value for key, value in op.attrs.items()}
            entry["bgraph"] = {**entry["bgraph"], **block, "operators": [self.op(inner, "tb") for inner in op.body]}
        elif op.is_port and level == "tb":
            entry |= {key: _xyz(value) if key.endswith("_map") else value for key, value in op.attrs.items()}
            entry["dtensor"] = self.tensor((reads if kind == INPUT else writes)[0], "kn")
            reads, writes = ((), writes) if kind == INPUT else (reads, ())
        elif op.is_port:
            entry[f"{kind}_strides"] = op.attrs.get("strides") or dense(self.values[(*reads, *writes)[0]].shape)
            entry.setdefault(f"{kind}_map", _xyz([-1] * 3))
        elif kind == ACCUMULATE:
            kind = next(name for name, how in _ACCUMULATIONS.items() if how == op.attrs.get("acc"))
        elif kind in ("reduction", "reduction_to_dimx", "concat") and "dim" in op.attrs:
            kind = re.sub("^[a-z]+", rf"\g<0>_{op.attrs['dim']}", kind)
        elif kind not in _KNOWN:
            entry |= op.attrs
        entry["input_tensors"] = [self.tensor(name, level) for name in reads]
        entry["output_tensors"] = [self.tensor(name, level) for name in writes]
        return {**entry, "op_type": f"{level}_{kind}_op"}


def write(graphs: Sequence[Graph], checkpoint: bool) -> str:
    """One op a line."""
    texts = []
    for graph in graphs:
        writer = _Writer(graph)
        texts.append("[" + ",\n".join(json.dumps(writer.op(op, "kn"), sort_keys=True) for op in graph.ops) + "]")
    return ("[" + ",\n".join(texts) + "]" if checkpoint else texts[0]) + "\n"
