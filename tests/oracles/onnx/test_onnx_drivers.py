"""What the drivers assume of each release of ONNX Runtime."""

import subprocess

import onnx
import pytest
from reducer.oracles.common import drivers
from reducer.oracles.onnxruntime import optimisers as ort_optimisers
from support.onnx_models import parse

FOLDABLE = "g (float[1] x) => (float[1] y) <float[1] w = {2}> { v = Neg(w)\n y = Add(x, v) }"
CHECK = """import sys, run_model
tries = []
def failing(*arguments):
    tries.append(arguments)
    raise RuntimeError("the provider fails")
run_model.ort.InferenceSession._create_inference_session = failing
try:
    run_model.load("trivial.onnx", {})
except RuntimeError:
    sys.exit(len(tries) != 1)
"""


@pytest.mark.parametrize("release", ["ort-1.16", "ort-1.20"])
def test_optimisers_are_listed_and_a_failing_provider_is_not_replaced(toolchain, tmp_path, release):
    onnx.save(parse(FOLDABLE), tmp_path / "trivial.onnx")
    (tmp_path / "run_model.py").write_bytes(drivers.source("onnxruntime/ort_run.py"))
    (tmp_path / "tool.py").write_bytes(drivers.source("onnxruntime/ort_optimisers.py"))
    python = toolchain(release)
    log = subprocess.run([python, "tool.py", "trivial.onnx"], cwd=tmp_path, capture_output=True, text=True).stderr
    assert "ConstantFolding" in ort_optimisers.suspects(log)
    assert subprocess.run([python, "-c", CHECK], cwd=tmp_path).returncode == 0


def test_an_input_of_a_type_that_numpy_lacks(toolchain, tmp_path):
    onnx.save(parse("g (bfloat16[4] x) => (float[4] y) { y = Cast <to = 1> (x) }"), tmp_path / "m.onnx")
    (tmp_path / "run_model.py").write_bytes(drivers.source("onnxruntime/ort_run.py"))
    (tmp_path / "compare.py").write_bytes(drivers.source("onnxruntime/ort_compare.py"))
    assert subprocess.run([toolchain("ort-1.20"), "compare.py", "m.onnx"], cwd=tmp_path).returncode == 0
