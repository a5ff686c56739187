"""Whole shrinks against Mirage 0.2.2 and egglog."""

import json
import re
import sys

import pytest
from reducer.oracles.mirage.oracle import MirageOracle
from reducer.strategies.python.script import Script

import reducer
from reducer.commands.explain import explain
from reducer.contracts import Case, Command, DoesNotFail, Observation, Options, Request, Run, Signature
from reducer.sandbox.executor import Cancel, Limits
from reducer.sandbox.local import LocalExecutor

START = "import mirage as mi\ng = mi.new_kernel_graph()\nx = g.new_input(dims=(8, 64))\n"
ILLEGAL_BLOCK = (
    "tb = mi.new_threadblock_graph((2, 1, 1), (128, 1, 1), 1, 64)\nt = tb.new_input(g.exp(x), (1, -1, -1), -1)\n"
    "u = tb.silu(t)\ntb.add(u, tb.forloop_accum(u))\n"
)


@pytest.fixture
def shrink(tmp_path):
    def run(source, python, command=None, **options):
        if isinstance(source, str | bytes):
            (tmp_path / "model.PY").write_bytes(source if isinstance(source, bytes) else source.encode())
            source = tmp_path / "model.PY"
        report = reducer.shrink(source, command, python=python, output=tmp_path / "out", jobs=1, **options)
        assert report.status == "minimal"
        assert not [note for note in report.notes if "switched off" in note]
        return report, (report.bundle / report.repro).read_text()

    return run


def calls(script):
    return re.findall(r"\.(\w+)\(", script)


def test_a_script_becomes_the_op_that_fails_inside_a_threadblock(shrink, samples, mirage):
    text = "# café\n" + (samples / "graph/threadblock.py").read_text().rstrip()
    report, script = shrink(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), mirage)
    built = ["new_kernel_graph", "new_input", "new_threadblock_graph", "new_input", "square", "customized"]
    assert calls(script) == [*built, "superoptimize"]
    assert "op_utils.cc:175" in report.signature.summary
    assert json.loads((report.bundle / "graph.json").read_text())["ops"][1]["body"][1]["op"] == "square"
    assert re.search(r"Mirage 0\.2\.2 \(core library sha256", (report.bundle / "issue.md").read_text())
    verdicts = {each.change: each.verdict for each in explain(report.bundle, jobs=1)}
    assert (verdicts["square -> exp"], verdicts["every dimension 1 -> 2"]) == ("passes", "same")


def test_strides_that_matter_stay(shrink, mirage):
    report, script = shrink(
        START + "g.mark_output(g.mul(g.exp(x), g.mul(g.new_input((8, 64), (1, 8)), g.new_input((1, 64)))))\n"
        "mi.generate_cuda_program(g.cygraph, target_cc=80, input_strides=[(64, 1), (1, 8), (64, 1)])\n",
        mirage,
    )
    assert "Z3 returned unsat" in report.signature.summary
    assert len(calls(script)) == 5
    assert "(1, 2))" in script


def test_the_failing_graph_of_a_checkpoint_is_found(shrink, samples, mirage):
    report, script = shrink(samples / "graph/checkpoint.json", mirage)
    assert "Unsupported tb operator" in report.signature.summary
    assert calls(script)[4:] == ["reduction", "customized", "generate_cuda_program"]


def test_an_abort_in_the_builder_keeps_its_illegal_op(shrink, mirage):
    _, script = shrink(START + ILLEGAL_BLOCK, mirage)
    assert [name for name in calls(script) if not name.startswith("new_")] == ["forloop_accum", "add", "customized"]


def test_an_abort_in_another_process_is_recorded_without_the_calls_that_raised(shrink, mirage):
    child = START + "try: g.exp(3)\nexcept TypeError: pass\n" + ILLEGAL_BLOCK
    parent = f"import subprocess, sys\nimport mirage\nsubprocess.run([sys.executable, '-c', {child!r}], check=True)\n"
    _, script = shrink(parent, mirage)
    assert [name for name in calls(script) if not name.startswith("new_")] == ["forloop_accum", "add", "customized"]


def test_a_script_that_cannot_be_recorded_is_shrunk_as_python(shrink, mirage):
    report, script = shrink(START + "g.exp(x)\ng.cygraph.matmul(x, x)\n", mirage)
    assert "plain Python" in report.notes[0]
    assert "matmul" in script
    assert "exp" not in script


def test_asking_for_a_gpu_is_no_failure(tmp_path):
    said = "Cuda failure: 35\nsrc/kernel/device_memory_manager.cu:216\nAborting...\n"
    run, abort = Run(134, said, 0), Signature("assertion", "", "")
    oracle = MirageOracle(Request(tmp_path / "a.py", (), "python", Options()), lambda job: run)
    assert oracle.read(run, abort) is None
    with pytest.raises(DoesNotFail, match="asking for a GPU"):
        oracle.diagnose(Observation("mirage", None, run, None), None)


def test_a_candidate_that_outlasts_the_failure_is_stopped_and_passes(tmp_path):
    executor = LocalExecutor(1, Limits(4 << 30))
    oracle = MirageOracle(
        Request(tmp_path / "a.py", (), sys.executable, Options()), lambda job: executor.run(job, Cancel())
    )
    case = Case(Script("import ctypes\nctypes.PyDLL(None).sleep(3600)\n"), Command(("{python}", "{}")))
    try:
        run = oracle.run(oracle.stopped_after(1.0, case))
    finally:
        executor.close()
    assert run.ok


def test_another_superoptimizer_is_driven_by_a_command(shrink, samples, toolchain):
    command = ["python", samples / "graph/simplify_with_egglog.py", "{}"]
    report, text = shrink(samples / "graph/addresses.json", toolchain("egglog==13.2.0"), command)
    assert "call of primitive / failed" in report.signature.summary
    assert sorted(op["op"] for op in json.loads(text)["ops"]) == ["constant", "div", "input", "sub"]


def test_a_command_gets_mirages_json_in_mirages_form(shrink, samples):
    report, text = shrink(samples / "graph/checkpoint.json", None, ["sh", "-c", '! grep -q red_ld_rms "$0"', "{}"])
    ((source, customized),) = json.loads(text)
    assert source["op_type"] == "kn_input_op"
    assert [op["op_type"] for op in customized["bgraph"]["operators"]] == ["tb_input_op", "tb_accum_red_ld_rms_op"]
    assert reducer.shrink(report.bundle).after == report.after
