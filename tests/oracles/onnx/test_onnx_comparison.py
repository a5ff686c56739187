"""What counts as a wrong result, and the values that inputs get."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from reducer.oracles.onnx.drivers import model_io
from reducer.oracles.onnxruntime.oracle import OnnxRuntimeOracle
from support.onnx_models import generated, parse

from reducer.contracts import Options, Request, Run, matches
from reducer.signatures.runs import of_run


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.setitem(sys.modules, "run_model", SimpleNamespace())
    return importlib.import_module("reducer.oracles.onnx.drivers.compare")


@pytest.fixture
def differs(compare):
    def kind(actual, expected, nudged=None, dtype="float32", quantised=False, **settings):
        actual, expected, nudged = (np.array(each, dtype) for each in (actual, expected, nudged or expected))
        with np.errstate(all="ignore"):
            verdict = compare.difference(actual, expected, [(expected, nudged)], quantised, settings)
        return verdict.kind if verdict.differs else ""

    return kind


def test_each_kind_of_difference_has_its_own_name(differs):
    assert differs([1, 2], [1, 3]) == "values"
    assert differs([1, 2], [1, 3], dtype="int64") == "values"
    assert differs([1, np.nan], [1, 3]) == "finiteness"
    assert differs([9, np.nan], [1, 3]) == "values"
    assert differs([1], [1, 1]) == "shape"
    assert differs([], [1]) == "emptiness"


def test_noise_and_an_unsound_reference_are_no_difference(differs):
    assert differs([1.001], [1]) == ""
    assert differs([1], [np.nan]) == ""
    assert differs([], []) == ""
    assert differs([3], [2], nudged=[3]) == ""
    assert differs([3], [2], nudged=[3], dtype="int64") == ""


def test_a_quantised_output_may_be_one_step_off(differs):
    assert differs([200, 3], [201, 2], dtype="uint8", quantised=True) == ""
    assert differs([200, 4], [201, 2], dtype="uint8", quantised=True) == "values"
    assert differs([200, 3], [201, 2], dtype="uint8") == "values"


def test_tolerances_go_by_type(differs):
    assert (differs([1.03], [1]), differs([1.03], [1], dtype="float16")) == ("values", "")
    assert differs([1.03], [1], **{"rtol.float32": "0.1"}) == ""
    assert differs([1.03], [1], **{"rtol.float64": "0.1"}) == "values"
    assert (differs([1.03], [1], tolerance="0.1"), differs([1.001], [1], tolerance="1e-5")) == ("", "values")


def test_neighbours_nudge_weights_and_scales_but_no_exponent(compare, tmp_path):
    text = """g (int64[2] i) => (float[2] y) <float[3] table = {0.1, 0.2, 0.3}, float e = {1.1}, float s = {1}> {
        a = Gather(table, i) p = Pow(a, e) q = QuantizeLinear(p, s) y = DequantizeLinear(q, s) }"""
    onnx.save(model := parse(text), tmp_path / "m.onnx")
    nudged = onnx.load_from_string(compare.nudged(tmp_path / "m.onnx", {}, 0, 1)[0])
    pairs = zip(model.graph.initializer, nudged.graph.initializer, strict=True)
    errors = [abs(onnx.numpy_helper.to_array(new) / onnx.numpy_helper.to_array(old) - 1).max() for old, new in pairs]
    assert [0 < error < 0.004 for error in errors] == [True, False, True]
    stepped = onnx.load_from_string(compare.one_step_off(tmp_path / "m.onnx"))
    onnx.checker.check_model(stepped, full_check=True)
    assert (stepped.graph.node[-1].op_type, stepped.graph.node[-1].input[1]) == ("Add", "s")


def test_the_drivers_reader_writes_back_what_it_read():
    for seed in range(20):
        message = model_io.Message("Model", (model := generated(seed)).SerializeToString())
        assert [node.one("op_type") for node in message.one("graph")["node"]] == [n.op_type for n in model.graph.node]
        assert onnx.load_from_string(bytes(message)) == model


@pytest.mark.parametrize(
    ("name", "settings", "size"),
    [
        ("past + seq", {}, 11),
        ("past + seq", {"dim.past": "0"}, 3),
        ("past + seq", {"dim.*": "1", "dim.pa*": "2"}, 5),
        ("floor(past/3) + Min(seq, 2)", {}, 4),
        ("batch-size", {}, 8),
        ("batch size", {"dim.batch size": "5"}, 5),
        ("__import__('os').getpid()", {}, 8),
    ],
)
def test_a_dimension_is_evaluated_from_given_values_and_settings(name, settings, size):
    model = parse("g (float[seq] x, float[n] mask) => (float[n] y) { y = Neg(mask) }")
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = name
    assert model_io.completed(model.SerializeToString(), {"x": np.zeros(3)}, settings)["mask"].shape == (size,)


def test_a_small_error_cannot_take_the_place_of_a_large_one():
    oracle = OnnxRuntimeOracle(Request(Path("m.onnx"), (), "python", Options()), lambda job: Run(0, "", 0))

    def read(how, excess):
        run = Run(1, "", 0, records=({"kind": "difference", "sides": "a", "detail": "", "excess": excess, "how": how},))
        return oracle.read(run, of_run(run))

    target = read("values", 500)
    assert matches(target, read("values", 50))
    assert not matches(target, read("values", 1.5))
    assert not matches(target, read("finiteness", 0))
