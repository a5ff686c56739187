"""Reads a large model without its weights, which stay in the file as external data.

Protobuf can only parse a message whole, into memory, and would then write every weight out for every candidate.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto

from .tensors import point_at

VARINT, DELIMITED, FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise DecodeError("unfinished number")


def _fields(data: mmap.mmap, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, and where it starts, where its content does, and where it ends."""
    while at < end:
        tag, content = _varint(data, at)
        if tag & 7 == DELIMITED:
            length, content = _varint(data, content)
            stop = content + length
        elif tag & 7 == VARINT:
            stop = _varint(data, content)[1]
        else:
            stop = content + FIXED_WIDTHS.get(tag & 7, end)
        if stop > end:
            raise DecodeError("unfinished field")
        yield tag >> 3, at, content, stop
        at = stop


def _read_tensor(tensor: TensorProto, data: mmap.mmap, start: int, end: int, location: str) -> None:
    for number, at, content, stop in _fields(data, start, end):
        if number == TensorProto.RAW_DATA_FIELD_NUMBER:
            point_at(tensor, location, content, stop - content)
        elif number != TensorProto.DATA_LOCATION_FIELD_NUMBER or not tensor.external_data:
            tensor.MergeFromString(data[at:stop])


def _read_graph(graph: GraphProto, data: mmap.mmap, start: int, end: int, location: str) -> None:
    for number, at, content, stop in _fields(data, start, end):
        if number == GraphProto.INITIALIZER_FIELD_NUMBER:
            _read_tensor(graph.initializer.add(), data, content, stop, location)
        else:
            graph.MergeFromString(data[at:stop])


def read_without_weights(path: Path) -> ModelProto:
    model = ModelProto()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for number, at, content, stop in _fields(data, 0, len(data)):
            if number == ModelProto.GRAPH_FIELD_NUMBER:
                _read_graph(model.graph, data, content, stop, path.name)
            else:
                model.MergeFromString(data[at:stop])
    return model
