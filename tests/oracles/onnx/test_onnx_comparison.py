"""What counts as a wrong result."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from reducer.oracles.onnxruntime.oracle import OnnxRuntimeOracle

from reducer.contracts import Options, Request, Run


@pytest.fixture
def differs(monkeypatch):
    monkeypatch.setitem(sys.modules, "run_model", SimpleNamespace(inputs=None, load=None))
    difference = runpy.run_path(str(Path(__file__).parents[3] / "oracles/onnxruntime/drivers/ort_compare.py"))[
        "difference"
    ]

    def kind(actual, expected, nudged=None, dtype="float32", **settings):
        arrays = (np.array(each, dtype) for each in (actual, expected, expected if nudged is None else nudged))
        with np.errstate(all="ignore"):
            return (difference(*arrays, settings) or "").partition(":")[0]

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
    assert differs([3], [2], nudged=[3]) == ""  # a rounding error in the input changes the reference as much


def test_tolerances_go_by_type(differs):
    assert (differs([1.03], [1]), differs([1.03], [1], dtype="float16")) == ("values", "")
    assert differs([1.03], [1], **{"rtol.float32": "0.1"}) == ""
    assert differs([1.03], [1], **{"rtol.float64": "0.1"}) == "values"


def test_a_small_error_cannot_take_the_place_of_a_large_one():
    oracle = OnnxRuntimeOracle(Request(Path("m.onnx"), (), "python", Options()), lambda job: Run(0, "", 0))

    def read(how):
        return oracle.read(Run(1, f"Wrong result against unoptimised in 'y', {how}\n", 0), None)

    target = read("values: 1 instead of 9, 500 times the tolerance")
    case = SimpleNamespace(command=SimpleNamespace(drivers={}), program=SimpleNamespace(files={}))
    oracle.begin(case, target, Run(1, "", 0))
    assert read("values: 1 instead of 2, 50 times the tolerance").same_failure(target)
    assert read("values: 1 instead of 1.02, 1.5 times the tolerance") is None
    assert not read("finiteness: nan instead of 1").same_failure(target)
