"""Whole shrinks against released versions of ONNX Runtime, OpenVINO and Hidet."""

import lzma
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.onnx_models import filler, op_types, parse

import reducer
from reducer.commands.check import check
from reducer.commands.explain import explain
from reducer.contracts import DoesNotFail, ReducerError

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
        assert not [note for note in report.notes if "reducer's own" in note]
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
    # One divisor alone would fault in another function, the one that broadcasts a scalar.
    [divisors] = np.load(report.bundle / "repro.npz").values()
    assert 0 in divisors and 1 < divisors.size <= 4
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


def test_a_refused_op_stays_valid_where_the_checker_would_pass_an_invalid_one(shrink):
    model = parse(
        'g (float[1,3,2] x, float[1,12,2] w, float[1,12,3] r) => (float[1,3,3] y) { "", y = LSTM<hidden_size = 3>(x, w, r) }'
    )
    script = "import sys, onnxruntime\nif b'LSTM' in open(sys.argv[1], 'rb').read(): sys.exit('error: no such op')"
    report, result = shrink(model, "ort-1.20", command=["python", "-c", script, "{}"])
    gates, hidden = (dim.dim_value for dim in result.graph.input[2].type.tensor_type.shape.dim[1:])
    assert (gates, hidden) == (12, 3) and "pass under ONNX's own evaluator" in (report.bundle / "issue.md").read_text()


def test_a_wrong_result_ends_in_small_integers(shrink):
    report, result = shrink(parse(WRONG))
    assert (report.signature.kind, op_types(result)) == ("mismatch", ["Transpose", "MatMul"])
    assert all(set(value.flat) <= set(range(10)) for value in np.load(report.bundle / "repro.npz").values())
    assert "MatmulTransposeFusion" in report.notes[0]


def test_another_release_can_say_what_is_wrong(toolchain, tmp_path):
    text = """g (float[1, 1, 1] x) => (float[1, 1, 1] y) <int64[6] pads = {0, 0, 1, 0, 0, 1}, float[1, 1, 1] w = {9}> {
        n = Sub(x, w) p = Pad(n, pads) y = MaxPool<kernel_shape = [3]>(p) }"""
    onnx.save(parse(text), tmp_path / "model.onnx")

    def shrink(against=None, against_python=None, **settings):
        options = {"python": toolchain("ort-1.20"), "output": tmp_path / "out", "budget": 4, "settings": settings}
        return reducer.shrink(tmp_path / "model.onnx", against=against, against_python=against_python, **options)

    with pytest.raises(ReducerError, match="--set level takes"):
        shrink(level="9")
    with pytest.raises(ReducerError, match="has no CUDAExecutionProvider"):
        shrink(providers="CUDAExecutionProvider")
    with pytest.raises(ReducerError, match="names no symbolic dimension"):
        shrink(**{"dim.batch": "2"})
    with pytest.raises(ReducerError, match="--against takes unoptimised, reference"):
        shrink(against="eager")
    with pytest.raises(ReducerError, match="has no CUDAExecutionProvider"):
        shrink(against="CUDAExecutionProvider")
    report = shrink(against_python=toolchain("ort-1.16"))
    assert report.signature.summary == "ONNX Runtime and another release results differ"
    assert "Wrong result" in subprocess.run([report.bundle / "run.sh"], capture_output=True, text=True).stdout


def test_external_data_reaches_a_release_that_refuses_links(shrink, tmp_path):
    text = f"g (float[600] x) => (float[600] y) <double low = {{0.5}}> {{ a = Add(x, w) {RELU_CLIP.format('a', 'y')} }}"
    model = parse(text)
    model.graph.initializer.append(numpy_helper.from_array(np.arange(600, dtype="f"), "w"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    report, result = shrink(None)
    assert op_types(result) == ["Relu", "Clip"]
    assert {path.name for path in report.bundle.glob("repro.*")} == {"repro.onnx", "repro.py", "repro.zip"}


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


def test_made_up_values_are_blamed_first(shrink, tmp_path):
    lookup = parse("g (int64[2] i) => (float[2] y) <float[1] table = {3}> { y = Gather(table, i) }")
    with pytest.raises(DoesNotFail, match="those of --set 'values=zeros' do not"):
        shrink(lookup)
    split = parse("g (float[7] x, int64[2] sizes) => (float[a] y, float[b] z) { y, z = Split(x, sizes) }")
    with pytest.raises(DoesNotFail, match="'sizes' is a parameter of that Split"):
        shrink(split)
    reshape = parse("g (float[7, 3] x, int64[3] to) => (float[a, b, c] y) { y = Reshape(x, to) }")
    with pytest.raises(DoesNotFail, match="do not suit this model"):
        shrink(reshape)
    (tmp_path / "test_data_set_0").mkdir()
    for at, array in enumerate([np.ones((7, 3), "f"), np.array([3, 1, 7])]):
        onnx.save_tensor(numpy_helper.from_array(array), tmp_path / f"test_data_set_0/input_{at}.pb")
    with pytest.raises(DoesNotFail, match="status 0"):
        shrink(reshape)


def test_a_quantised_bug_keeps_its_scales_and_a_step_of_rounding_is_none(shrink):
    text = """g (float[1, 2, 4, 4] x) => (float[1, 1, 4, 4] y) <float s = {0.05}, float k = {0.02}, float bs = {%s},
        uint8 z = {128}, uint8[1, 2, 1, 1] w = {140, 101}, int32[1] b = {900}> {
        a = Tanh(x) q = QuantizeLinear(a, s, z) d = DequantizeLinear(q, s, z) dw = DequantizeLinear(w, k, z)
        db = DequantizeLinear(b, bs) c = Conv(d, dw, db) r = QuantizeLinear(c, s, z) y = DequantizeLinear(r, s, z) }"""
    with pytest.raises(DoesNotFail):
        shrink(parse(text % "0.001"), "ort-1.20")
    report, result = shrink(parse(text % "0.005"), "ort-1.20")
    assert sorted(op_types(result)) == ["Conv", *["DequantizeLinear"] * 3, "QuantizeLinear"]
    assert "QDQSelectorActionTransformer" in (report.bundle / "issue.md").read_text()
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in result.graph.initializer}
    assert all(stored[node.input[1]] > 0 for node in result.graph.node if node.op_type != "Conv")


def test_a_script_that_feeds_by_name_keeps_its_names_and_values(shrink, tmp_path):
    model = parse(f"""g (float[3] image, int64[n] ids, float[1] spare) => (float[3] logits, float[1] other) {{
        {filler("image", "a")} five = Constant<value = int64 {{5}}>() s = Sub(ids, five) q = Div(ids, s)
        f = Cast<to=1>(q) b = Add(a, f) {filler("b", "logits")} other = Neg(spare) }}""")
    (tmp_path / "app.py").write_text(
        "import sys, numpy as np, onnxruntime as ort\n"
        "feeds = {'image': np.ones(3, 'f'), 'ids': np.array([4, 5, 6]), 'spare': np.ones(1, 'f')}\n"
        "ort.InferenceSession(sys.argv[1]).run(['logits'], feeds)\n"
    )
    _, result = shrink(model, command=["python", tmp_path / "app.py", "{}"])
    assert op_types(result) == ["Div"]
    assert [port.name for port in result.graph.input][:3] == ["image", "ids", "spare"]
    assert [port.name for port in result.graph.output] == ["logits"]


def test_a_model_is_compared_with_what_a_tool_makes_of_it(shrink, tmp_path):
    (tmp_path / "simplify.py").write_text(
        "import sys\nopen(sys.argv[2], 'wb').write(open(sys.argv[1], 'rb').read().replace(b'Erf', b'Abs'))\n"
    )
    model = parse(f"g (float[4] x) => (float[4] y) {{ {filler('x', 'a')} b = Erf(a) {filler('b', 'y')} }}")
    command = ["python", tmp_path / "simplify.py", "{}", "out.onnx"]
    report, result = shrink(model, command=command, settings={"writes": "out.onnx"})
    assert (op_types(result), report.signature.summary) == (["Erf"], "rewritten and original results differ")
    assert report.tracker is None
    assert "simplify.py" in report.drivers
    rewritten, original = map(float, re.findall(r"largest error (\S+)", report.sections["Values"]))
    assert "float32[" in report.sections["Values"] and original < 1e-6 < 1e-3 < rewritten


def test_openvino_is_compared_with_onnx_runtime_and_keeps_the_guilty_attribute(shrink):
    model = parse(
        f"""g (float[1, 2, 8, 8] x) => (float[1, 2, 2, 2] y) <float[4] scales = {{1, 1, 0.25, 0.25}}> {{
        {filler("x", "a", 2)} y = Resize<antialias = 1, mode = "linear">(a, "", scales) }}""",
        opset=18,
    )
    report, result = shrink(model, "openvino-2026.5", oracle="openvino")
    assert (op_types(result), len(result.graph.node[0].attribute)) == (["Resize"], 2)
    assert "openvinotoolkit" in report.tracker


def test_openvino_names_the_cause_under_its_layers_of_exceptions(shrink):
    model = parse(f"g (float[2, 2] x) => (float y) {{ {filler('x', 'a', 3)} y = Det(a) }}")
    report, result = shrink(model, "openvino-2026.5", oracle="openvino")
    assert op_types(result) == ["Det"]
    assert "Det" in report.signature.summary


def test_a_wrong_result_of_the_first_release_still_checks(toolchain):
    bundle = Path(__file__).parents[2] / "bundles/onnx-format-1"
    assert check(bundle, python=toolchain("ort-1.32")).verdict == "same"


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


@pytest.mark.parametrize("versions", [{"ir_version": 11}, {"opset": 23}])
def test_a_model_that_is_too_new_for_the_release_is_no_bug(shrink, versions):
    with pytest.raises(ReducerError, match="trivial program"):
        shrink(parse("g (float[2] x) => (float[2] y) { a = Neg(x) y = Relu(a) }", **versions), "ort-1.20")


def test_openvinos_own_quantisation_is_no_wrong_result(shrink):
    text = "g (float[4, 512] x) => (float[4, 32] y) <float s = {0.02}> { d = DequantizeLinear(w, s) y = MatMul(x, d) }"
    model = parse(text)
    weights = np.random.default_rng(1).integers(-127, 127, (512, 32), np.int8)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    with pytest.raises(DoesNotFail):
        shrink(model, "openvino-2026.5", oracle="openvino", tries=1)


def test_iree_is_compared_with_onnx_runtime(shrink):
    text = """g (float[1, 1, 1, 2] x) => (float[1, 1, 1, 1] y) <float[1, 1, 1, 2] grid = {0, 0}> {
        a = Neg(x) y = GridSample<mode = "nearest">(a, grid) }"""
    report, result = shrink(parse(text, opset=20), "iree-onnx-3.13", oracle="iree")
    assert (op_types(result), report.signature.summary) == (["GridSample"], "IREE and ONNX Runtime results differ")
    issue = (report.bundle / "issue.md").read_text()
    assert "iree-org" in report.tracker and "onnx.GridSample" in issue
    assert "iree-run-module" in issue and "assert_allclose" in issue and "unzip" not in issue
    assert report.test == "test_regression.py"


def test_a_slowdown_between_releases_names_its_op(shrink, toolchain):
    text = """g (float[1, 16, 256, 256] x) => (float[1, 16, a, b] y) {
        r = Relu(x) y = AveragePool<kernel_shape = [7, 7], ceil_mode = 1, count_include_pad = 1>(r) }"""
    report, result = shrink(parse(text), against_python=toolchain("ort-1.20"), slower=3)
    assert (op_types(result), report.signature.kind) == (["AveragePool"], "slow")
    assert report.signature.summary.endswith("mostly in AveragePool")
    assert check(report.bundle, python=toolchain("ort-1.20")).verdict == "passes"


def test_the_tracker_is_that_of_the_package_that_raises(shrink, tmp_path):
    site = tmp_path / "site-packages"
    (site / "lowering-1.0.dist-info").mkdir(parents=True)
    (site / "lowering-1.0.dist-info/METADATA").write_text(
        "Name: lowering\nVersion: 1.0\nHome-page: https://github.com/a/lowering\n"
    )
    (site / "lowering-1.0.dist-info/RECORD").write_text("lowering/__init__.py,,\n")
    (site / "lowering").mkdir()
    (site / "lowering/__init__.py").write_text(
        "def load(data):\n    if b'Erf' in data:\n        raise KeyError('no')\n"
    )
    (tmp_path / "use.py").write_text(
        "import sys, onnxruntime, lowering\nlowering.load(open(sys.argv[1], 'rb').read())\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site), prepend=":")
        model = parse("g (float[2] x) => (float[2] y) { y = Erf(x) }")
        report, _ = shrink(model, command=["python", tmp_path / "use.py", "{}"])
    assert report.tracker == "https://github.com/a/lowering/issues"
