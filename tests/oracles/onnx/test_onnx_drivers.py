"""What the drivers assume of each release of ONNX Runtime, and that healthy models pass them."""

import subprocess

import onnx
import pytest
from reducer.oracles.common import drivers
from reducer.oracles.onnxruntime import optimisers
from support.onnx_models import parse

FOLDABLE = "g (float[1] x) => (float[1] y) <float[1] w = {2}> { v = Neg(w)\n y = Add(x, v) }"
CHECK = """import sys, run_model
tries = []
def failing(*arguments):
    tries.append(arguments)
    raise RuntimeError("the provider fails")
run_model.ort.InferenceSession._create_inference_session = failing
try:
    run_model.load("m.onnx", {})
except RuntimeError:
    sys.exit(len(tries) != 1)
"""
HEALTHY = {
    "bfloat16": "g (bfloat16[4] x) => (float[4] y) { y = Cast <to = 1> (x) }",
    "float8 result": "g (float[4] x) => (float8e4m3fn[4] y) { y = Cast <to = 17> (x) }",
    "int4": "g (int4[3] x) => (float[3] y) <float s = {1}> { y = DequantizeLinear(x, s) }",
    "string": "g (string[2] x) => (float[2] y) { y = Cast <to = 1> (x) }",
    "sequence": "g (seq(float[2]) x) => (seq(float[2]) y) { y = Identity(x) }",
    "optional": "g (optional(float[2]) x) => (float[2] y) { y = OptionalGetElement(x) }",
    "map": "g (map(int64, float) x) => (float[1,1] y) { y = ai.onnx.ml.DictVectorizer <int64_vocabulary = [1]> (x) }",
    "random": "g (float[1] x) => (float[1] y) <float r = {0.5}, bool t = {1}> { a = Identity(x) y = Dropout(a, r, t) }",
}
COMPARE_ALL = "import compare, sys\nfor name in sys.argv[1:]: assert not compare.main(name, {}, []), name"


@pytest.fixture
def run(toolchain, tmp_path):
    for name, data in drivers.files("onnx/compare.py").items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "run_model.py").write_bytes(drivers.source("onnxruntime/ort_run.py"))
    return lambda release, *words: subprocess.run(
        [toolchain(release), *words], cwd=tmp_path, capture_output=True, text=True
    )


@pytest.mark.parametrize("release", ["ort-1.16", "ort-1.20"])
def test_optimisers_are_listed_and_a_failing_provider_is_not_replaced(run, tmp_path, release):
    for name in ("trivial.onnx", "m.onnx"):
        onnx.save(parse(FOLDABLE), tmp_path / name)
    (tmp_path / "tool.py").write_bytes(drivers.source("onnxruntime/ort_optimisers.py"))
    assert "ConstantFolding" in optimisers.suspects(run(release, "tool.py", "m.onnx").stderr)
    assert run(release, "-c", CHECK).returncode == 0


def test_every_type_is_fed_and_random_ops_are_noticed(run, tmp_path):
    for name, text in HEALTHY.items():
        model = parse(text, opset=21, ir_version=10)
        model.opset_import.add(domain="ai.onnx.ml", version=3)
        onnx.save(model, tmp_path / f"{name}.onnx")
    done = run("ort-1.32", "-c", COMPARE_ALL, *(f"{name}.onnx" for name in HEALTHY))
    assert done.returncode == 0, done.stderr


def test_the_reference_evaluator_can_say_what_is_wrong(run, tmp_path):
    text = "g (float[3, 2] x, float[3] v) => (float[2] y) { t = Transpose(x) y = MatMul(t, v) }"
    onnx.save(parse(text), tmp_path / "m.onnx")
    wrong, right = (
        run("ort-1.32", "compare.py", "m.onnx", "against=reference", *more) for more in ([], ["level=none"])
    )
    assert (wrong.returncode, right.returncode) == (1, 0)
    assert "ONNX Runtime and ONNX's evaluator results differ in 'y'" in wrong.stdout
