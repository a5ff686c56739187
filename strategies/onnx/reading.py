"""Reads a model, its external data and the values of its inputs, or says what is wrong with them."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto, numpy_helper

from reducer.contracts import ReducerError

from . import protos, tensors, wire
from .model import Model

LARGEST_FILE = 2 << 30  # This is protobuf's own limit.
DEEPEST = 30  # Protobuf stops at 100 nested messages, and a body takes three.
TEST_DATA = "test_data_set_0"  # ONNX's own tests and its model zoo keep a model's inputs in this folder.
LFS_POINTER = b"version https://git-lfs"
INLINE_BYTES = 1024  # Shape inference reads small constants, and cannot read external ones.


def read_model(path: Path, inputs: str | Path | None) -> Model:
    proto = _parse(path)
    links = _link(proto, path)
    make_names_unique(proto.graph)
    beside = (path.with_suffix(suffix) for suffix in (".npz", ".NPZ"))
    source = Path(inputs) if inputs else next(filter(Path.exists, (*beside, path.with_name(TEST_DATA))), None)
    return Model(proto, _read_values(source, proto.graph) if source else {}, links)


def _refuse_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise ReducerError(f"{path} is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`.")


def _parse(path: Path) -> ModelProto:
    size = path.stat().st_size
    if size >= LARGEST_FILE:
        raise ReducerError(f"{path} is over the 2 GiB that one ONNX file can hold; save it with external data.")
    _refuse_pointer(path)
    try:
        large = size > 2 * tensors.PORTABLE_BYTES
        proto = wire.read_without_weights(path) if large else ModelProto.FromString(path.read_bytes())
    except DecodeError:
        raise ReducerError(
            f"{path} is truncated, is no ONNX model, or nests subgraphs over {DEEPEST} deep; copy or export it again."
        ) from None
    if not proto.HasField("graph"):
        raise ReducerError(f"{path} holds no graph: it is empty, truncated or no ONNX model.")
    return proto


def _link(proto: ModelProto, path: Path) -> dict[str, Path]:
    """Point external tensors at the names that their files have in a bundle."""
    names: dict[str, str] = {}
    links: dict[str, Path] = {}
    for tensor in filter(tensors.is_external, protos.all_tensors(proto)):
        try:
            (location, offset), length = tensors.place(tensor), tensors.byte_size(tensor)
        except (ValueError, KeyError):
            raise ReducerError(f"{path} gives no valid offset and length for the data of {tensor.name!r}.") from None
        source = path.parent / location
        if location not in names:
            if Path(location).is_absolute() or ".." in Path(location).parts:
                raise ReducerError(
                    f"{path} names external data outside its own folder ({location}), which ONNX forbids."
                )
            if not source.is_file():
                raise ReducerError(f"{path} keeps its weights in {source}, which is missing; put it beside the model.")
            _refuse_pointer(source)
            names[location] = f"repro.{len(names)}.data" if names else "repro.data"
            links[names[location]] = source.resolve()
        if min(offset, length) < 0 or offset + length > source.stat().st_size:
            raise ReducerError(f"{source} is truncated: it ends before the data of {tensor.name!r} does.")
        tensors.point_at(tensor, names[location], offset, length)
        if length <= INLINE_BYTES:
            tensors.embed(tensor, links)
    return links


def make_names_unique(graph: GraphProto) -> None:
    """Sibling bodies may use the same names. With one name for one value, passes need not know about scopes."""
    scopes = list(protos.graphs(graph))
    taken, seen = {name for scope in scopes for name in protos.defined(scope)}, set[str]()
    for scope in scopes:
        fresh = {}
        for name in dict.fromkeys(protos.defined(scope)):
            if name in seen:
                fresh[name] = next(
                    new for n in range(len(taken) + 1) if (new := f"{name}_{len(seen) + n}") not in taken
                )
                taken.add(fresh[name])
            seen.add(fresh.get(name, name))
        if fresh:
            protos.rename(scope, fresh)


def _read_test_data(folder: Path, graph: GraphProto) -> dict[str, tensors.Array]:
    """The tensors of `input_N.pb`. Sequences, and types that NumPy lacks, are left to be made up."""
    ports, values = protos.fed(graph), {}
    files = [folder / f"input_{at}.pb" for at in range(len(ports))]
    if ports and not files[0].is_file():
        raise ReducerError(f"{folder} holds no input_0.pb; give an .npz or a folder of test data with --inputs.")
    for file, port in zip(files, ports, strict=True):
        if file.is_file() and port.type.HasField("tensor_type"):
            _refuse_pointer(file)
            try:
                tensor = TensorProto.FromString(file.read_bytes())
                array = numpy_helper.to_array(tensor)
            except (DecodeError, ValueError, TypeError, KeyError):
                raise ReducerError(f"{file} is truncated or is no ONNX tensor.") from None
            name = tensor.name if any(each.name == tensor.name for each in ports) else port.name
            if tensors.is_native(tensor.data_type) or tensor.data_type == TensorProto.STRING:
                values[name] = array.astype(str) if tensor.data_type == TensorProto.STRING else array
    return values


def _read_npz(path: Path) -> dict[str, tensors.Array]:
    try:
        _refuse_pointer(path)
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except OSError as error:
        raise ReducerError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise ReducerError(f"{path} is no .npz of plain arrays; write it with numpy.savez(file, name=array).") from None


def _read_values(path: Path, graph: GraphProto) -> dict[str, tensors.Array]:
    values = _read_test_data(path, graph) if path.is_dir() else _read_npz(path)
    ports = {port.name: port for port in graph.input}
    for name, array in values.items():
        if name not in ports:
            known = ", ".join(repr(port.name) for port in protos.fed(graph)[:10]) or "none"
            raise ReducerError(f"{path} holds {name!r}, which is no input of the model (its inputs: {known}).")
        dims = protos.extents(ports[name].type)
        if dims is not None and (
            len(dims) != array.ndim or any(dim not in (None, size) for dim, size in zip(dims, array.shape, strict=True))
        ):
            declared = ", ".join("?" if dim is None else str(dim) for dim in dims)
            raise ReducerError(
                f"{path} gives {name!r} the shape {list(array.shape)}, but the model declares [{declared}]."
            )
    return values
