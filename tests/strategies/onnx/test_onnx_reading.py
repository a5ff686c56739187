import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from reducer.strategies.onnx import tensors, wire
from reducer.strategies.onnx.reading import read_model
from support.onnx_models import generated, parse

from reducer.contracts import ReducerError


def weighted(elements=1000):
    model = parse(f"g (float[{elements}] x) => (float[{elements}] y) {{ y = Add(x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(np.arange(elements, dtype="f"), "w"))
    return model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def test_reading_then_writing_changes_nothing(path):
    for seed in range(20):
        onnx.save(generated(seed), path)
        path.write_bytes(once := read_model(path, None).files["repro.onnx"])
        assert read_model(path, None).files["repro.onnx"] == once
        if not any(node.op_type in ("If", "Loop") for node in generated(seed).graph.node):  # bodies get unique names
            assert onnx.load(path) == generated(seed)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (weighted().SerializeToString()[:900], "truncated"),
        (b"", "holds no graph"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "Git LFS pointer"),
    ],
)
def test_a_damaged_file_is_named(path, content, said):
    path.write_bytes(content)
    with pytest.raises(ReducerError, match=said):
        read_model(path, None)


def test_limits_are_refused_at_once(path):
    with path.open("wb") as file:
        file.truncate(2 << 30)
    with pytest.raises(ReducerError, match="2 GiB"):
        read_model(path, None)
    graph = b""
    for _ in range(60):
        for tag in (b"\x32", b"\x2a", b"\x0a"):  # AttributeProto.g, NodeProto.attribute, GraphProto.node
            graph = tag + bytes([len(graph) & 127 | 128, len(graph) >> 7]) + graph
    path.write_bytes(b"\x3a" + bytes([len(graph) & 127 | 128, len(graph) >> 7]) + graph)
    with pytest.raises(ReducerError, match="30 deep"):
        read_model(path, None)


def test_external_data_is_linked_and_checked(path):
    onnx.save(weighted(), path, save_as_external_data=True, location="weights")
    data = path.with_name("weights")
    model = read_model(path, None)
    assert model.files["repro.data"] == data
    assert tensors.array_of(model.initializers["w"], model.links)[999] == 999
    data.write_bytes(data.read_bytes()[:100])
    with pytest.raises(ReducerError, match="weights is truncated"):
        read_model(path, None)
    data.unlink()
    with pytest.raises(ReducerError, match="weights, which is missing"):
        read_model(path, None)


def test_weights_of_a_large_file_stay_in_it(path):
    onnx.save(weighted(5_000_000), path)
    model = read_model(path, None)
    assert len(model.data) < 300
    assert tensors.array_of(model.initializers["w"], model.links)[-1] == 4_999_999


def test_reading_without_weights_loses_nothing_else(path):
    onnx.save(generated(3), path)
    light = wire.read_without_weights(path)
    for tensor in light.graph.initializer:
        tensors.embed(tensor, {path.name: path})
    assert light == generated(3)


@pytest.mark.parametrize(
    ("values", "said"),
    [({"z": np.zeros(1000)}, "'z', which is no input.*'x'"), ({"x": np.zeros((2, 3))}, r"\[2, 3\].*declares \[1000\]")],
)
def test_wrong_values_are_named(path, values, said):
    onnx.save(weighted(), path)
    np.savez(path.with_suffix(".npz"), **values)
    with pytest.raises(ReducerError, match=said):
        read_model(path, None)


def test_a_file_that_is_no_npz_is_named(path):
    onnx.save(weighted(), path)
    with pytest.raises(ReducerError, match="cannot be read"):
        read_model(path, path.with_name("absent.npz"))
    with pytest.raises(ReducerError, match=r"is no \.npz"):
        read_model(path, path)


def test_external_data_of_a_sparse_and_of_a_packed_tensor_without_a_length(path):
    model = weighted()
    packed = model.graph.initializer.add(name="packed", data_type=onnx.TensorProto.INT4, dims=[7])
    values = model.graph.sparse_initializer.add().values
    values.MergeFrom(onnx.TensorProto(name="sparse", data_type=onnx.TensorProto.FLOAT, dims=[1]))
    for tensor in (packed, values):
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
    path.write_bytes(model.SerializeToString())
    path.with_name("weights").write_bytes(b"1234")
    graph = read_model(path, None).proto.graph
    assert graph.initializer[-1].raw_data == graph.sparse_initializer[0].values.raw_data == b"1234"
