"""Whole shrinks against released versions of ONNX Runtime and Hidet."""

import lzma
import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from reducer.oracles.common import drivers
from support.onnx_models import filler, op_types, parse

import reducer
from reducer.commands.explain import explain
from reducer.contracts import ReducerError

RELU_CLIP = "d = Cast<to=11>({}) r = Relu(d) c = Clip(r, low) {} = Cast<to=1>(c)"
WRONG = f"""g (float[N, 5] x) => (float[5] y) {{
    {filler("x", "a")} zero = Constant<value = int64[1] {{1}}>() v = ReduceSum<keepdims=0>(a, zero)
    t = Transpose(a) m = MatMul(t, v) {filler("m", "y")} }}"""


@pytest.fixture
def shrink(tmp_path, toolchain):
    def run(model, release="ort-1.32", values=None, command=None, valid=True, **options):
        path = tmp_path / "model.onnx"
        if model is not None:
            onnx.save(model, path)
        if values:
            np.savez(path.with_suffix(".npz"), **values)
        before = path.read_bytes()
        report = reducer.shrink(path, command, python=toolchain(release), output=tmp_path / "out", jobs=1, **options)
        assert path.read_bytes() == before
        assert (report.status, report.input_valid) == ("minimal", valid)
        assert not [note for note in report.notes if "switched off" in note]
        if valid:
            onnx.checker.check_model(tmp_path / "out/repro.onnx", full_check=True)
        return report, onnx.load(tmp_path / "out/repro.onnx")

    return run


def status(report, python):
    return subprocess.run(
        [report.bundle / "run.sh"], env={**os.environ, "PYTHON": python}, capture_output=True
    ).returncode


def test_a_regression_still_passes_on_the_older_release(shrink, samples, toolchain):
    model = onnx.load_from_string(lzma.decompress((samples / "onnx/pad_fusion.onnx.xz").read_bytes()))
    report, result = shrink(model, "ort-1.20")
    assert op_types(result) == ["Pad", "MaxPool"]
    assert "Pad_Fusion is at fault" in report.notes[0]
    assert (status(report, toolchain("ort-1.20")), status(report, toolchain("ort-1.16"))) == (1, 0)
    assert "MaxPool" in (report.bundle / "model.txt").read_text()
    verdicts = {each.change: each.verdict for each in explain(report.bundle)}
    assert verdicts["optimiser Pad_Fusion off"] == "passes"
    assert verdicts["every dimension 1 -> 2"] == "same"


def test_a_silent_signal_keeps_the_values_that_cause_it(shrink):
    model = parse(f"""g (float[4, 6] x, int64[4, 6] mask) => (float[4, 6] y) {{
        {filler("x", "a")} seven = Constant<value = int64 {{777}}>() s = Sub(mask, seven) q = Div(mask, s)
        f = Cast<to=1>(q) b = Add(a, f) {filler("b", "y")} }}""")
    report, result = shrink(model, "ort-1.20", {"mask": np.arange(755, 779).reshape(4, 6)})
    assert (report.signature.kind, op_types(result)) == ("signal", ["Div"])
    assert [value.ravel().tolist() for value in np.load(report.bundle / "repro.npz").values()] == [[0]]
    assert not report.notes


def test_values_that_must_stay_are_reported(shrink, tmp_path):
    model = parse("g (float[50] x, int64[6] i) => (float[6] y) { a = Tanh(x) y = Gather(a, i) }")
    script = "import sys, numpy\nassert 1234 not in numpy.load(sys.argv[1][:-4] + 'npz')['i'], 'seen'"
    (tmp_path / "use.py").write_text(script)
    report, _ = shrink(model, values={"i": np.arange(1230, 1236)}, command=["python", tmp_path / "use.py", "{}"])
    assert np.load(report.bundle / "repro.npz")["i"].tolist() == [1234]
    assert "still holds values" in report.notes[0]


@pytest.mark.parametrize(
    "middle",
    [
        f"""n = Constant<value = int64 {{3}}>() go = Constant<value = bool {{1}}>()
        b, all = Loop(n, go, a) <body = loop (int64 i, bool on, float[4] s) => (bool more, float[4] e, float[4] each) {{
            more = Identity(on) {filler("s", "p")} {RELU_CLIP.format("p", "e")} each = Neg(e) }}>""",
        f"""b, all = Scan(a, rows) <num_scan_inputs = 1,
            body = scan (float[4] s, float[4] row) => (float[4] e, float[4] o) {{
            p = Add(s, row) {RELU_CLIP.format("p", "e")} o = Neg(e) }}>""",
        "b = local.Block(a, low)",
        f"""list = SequenceConstruct(a, a) at = Constant<value = int64 {{1}}>() p = SequenceAt(list, at)
        {RELU_CLIP.format("p", "b")}""",
    ],
    ids=["loop", "scan", "function", "sequence"],
)
def test_a_fault_is_brought_out_of_what_surrounds_it(shrink, middle):
    function = f'<domain: "local", opset_import: ["" : 17]> Block (p, low) => (e) {{ {RELU_CLIP.format("p", "e")} }}'
    text = f"""g (float[4] x, float[3, 4] rows) => (float[4] y) <double low = {{0.5}}> {{
        {filler("x", "a")} {middle} {filler("b", "y")} }}"""
    _, result = shrink(parse(text, functions=function))
    assert op_types(result) == ["Relu", "Clip"]
    assert not result.functions
    assert [opset.domain for opset in result.opset_import] == [""]


def test_a_body_that_must_stay_is_shrunk_in_place(shrink):
    model = parse(f"""g (float[4] x, bool c) => (float[4] y) {{ {filler("x", "a")}
        y = If(c) <then_branch = t () => (float[4] e) {{ {filler("a", "p")} q = Erf(p) {filler("q", "e")} }},
                   else_branch = f () => (float[4] e) {{ {filler("a", "e")} }}> }}""")
    script = "import sys\ndata = open(sys.argv[1], 'rb').read()\nassert not (b'If' in data and b'Erf' in data), 'both'"
    _, result = shrink(model, command=["python", "-c", script, "{}"])
    assert op_types(result) == ["If", "Erf"]


def test_a_wrong_result_ends_in_small_integers(shrink):
    report, result = shrink(parse(WRONG))
    assert (report.signature.kind, op_types(result)) == ("mismatch", ["Transpose", "MatMul"])
    assert all(set(value.flat) <= set(range(10)) for value in np.load(report.bundle / "repro.npz").values())
    assert "MatmulTransposeFusion" in report.notes[0]


def test_the_reference_evaluator_can_say_what_is_wrong(toolchain, tmp_path):
    text = "g (float[3, 2] x, float[3] v) => (float[2] y) { t = Transpose(x) y = MatMul(t, v) }"
    onnx.save(parse(text), tmp_path / "m.onnx")
    for name, driver in (("run_model.py", "ort_run.py"), ("compare.py", "ort_compare.py")):
        (tmp_path / name).write_bytes(drivers.source(driver))
    command = [toolchain("ort-1.32"), "compare.py", "m.onnx", "against=reference"]
    wrong, right = (subprocess.run(command + more, cwd=tmp_path, capture_output=True) for more in ([], ["level=none"]))
    assert (wrong.returncode, right.returncode) == (1, 0)
    assert wrong.stdout.startswith(b"Wrong result against reference in 'y', values")


def test_another_release_can_say_what_is_wrong(toolchain, tmp_path):
    text = """g (float[1, 1, 1] x) => (float[1, 1, 1] y) <int64[6] pads = {0, 0, 1, 0, 0, 1}, float[1, 1, 1] w = {9}> {
        n = Sub(x, w) p = Pad(n, pads) y = MaxPool<kernel_shape = [3]>(p) }"""
    onnx.save(parse(text), tmp_path / "model.onnx")

    def shrink(**settings):
        options = {"python": toolchain("ort-1.20"), "output": tmp_path / "out", "budget": 4, "settings": settings}
        return reducer.shrink(tmp_path / "model.onnx", **options)

    with pytest.raises(ReducerError, match="--set level takes"):
        shrink(level="9")
    with pytest.raises(ReducerError, match="has no CUDAExecutionProvider"):
        shrink(providers="CUDAExecutionProvider")
    assert shrink(against=toolchain("ort-1.16")).signature.summary.endswith("differs in values from another release")


def test_external_data_reaches_a_release_that_refuses_links(shrink, tmp_path):
    text = f"g (float[600] x) => (float[600] y) <double low = {{0.5}}> {{ a = Add(x, w) {RELU_CLIP.format('a', 'y')} }}"
    model = parse(text)
    model.graph.initializer.append(numpy_helper.from_array(np.arange(600, dtype="f"), "w"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    report, result = shrink(None)
    assert op_types(result) == ["Relu", "Clip"]
    assert [path.name for path in report.bundle.glob("repro.*") if path.suffix != ".zip"] == ["repro.onnx"]


def test_an_old_ir_version_is_kept(shrink):
    text = f"""g (float[1, 1, 4, 4] x, float[1, 1, 4, 4] w) => (float[1, 1, 7, 7] y) {{ a = Add(x, w) {filler("a", "b")}
        p = Pad<pads = [0, 0, 2, 2, 0, 0, 2, 2]>(b) y = MaxPool<kernel_shape = [2, 2]>(p) }}"""
    model = parse(text, opset=8, ir_version=3)
    model.graph.initializer.append(numpy_helper.from_array(np.ones((1, 1, 4, 4), "f"), "w"))
    _, result = shrink(model, "ort-1.20")
    assert (op_types(result), result.ir_version, result.opset_import[0].version) == (["Pad", "MaxPool"], 3, 8)


def test_a_model_that_the_checker_refuses_is_still_shrunk(shrink):
    text = f"g (float[4] x, int64[4] i) => (float[4] y) {{ {filler('x', 'a')} b = Add(a, i) {filler('b', 'y')} }}"
    report, result = shrink(parse(text), valid=False)
    assert op_types(result) == ["Add"]
    assert "checker refuses" in report.user_fault
    assert "inconsistent type" in report.user_fault


def test_a_value_of_another_type_is_the_users_fault(shrink):
    report, _ = shrink(parse(f"g (float[4] x) => (float[4] y) {{ {filler('x', 'y')} }}"), values={"x": np.zeros(4)})
    assert "fed float64, but the model declares float32" in report.user_fault


def test_what_the_bindings_cannot_return_is_no_crash(shrink):
    with pytest.raises(ReducerError, match="Python interface cannot"):
        shrink(parse("g (float[2] x) => (bfloat16[2] y) { y = Cast<to=16>(x) }"))


def test_hidet_names_the_task_and_the_users_mistake(shrink, samples, tool):
    tool("g++")
    model = parse("g (int64[1] i, float[1] w) => (float[1] y) { y = Gather(w, i) }", opset=13)
    report, result = shrink(model, "hidet-0.3", command=["python", samples / "onnx/compile_with_hidet.py", "{}"])
    assert op_types(result) == ["Gather"]
    assert report.signature.summary.startswith("take(data=float32, indices=float32")
    assert "as int64" in report.user_fault


def test_hidet_needs_no_script(shrink):
    model = parse("g (float[2] x) => (float[2] y) { a = Neg(x) y = Hardmax(a) }", opset=13)
    report, result = shrink(model, "hidet-0.3", oracle="hidet")
    assert op_types(result) == ["Hardmax"]
    assert (report.bundle / "compile_model.py").exists()
