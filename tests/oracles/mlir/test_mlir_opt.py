"""Real crashes of Debian's mlir-opt."""

import json
import subprocess

import pytest
from support.standins import script, unpack

import reducer

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
CRASHES = "buffer-results-to-out-params{hoist-static-allocs}"
PIPELINE = f"builtin.module(func.func(cse,canonicalize),{BUFFERIZE},func.func(cse),{CRASHES},symbol-dce)"
IDENTITY = "func.func @f(%arg0: memref<f32>) -> memref<f32> {\n  return %arg0 : memref<f32>\n}\n"
RETURNS_ARGUMENT = """\
func.func @harmless(%x: f32) -> f32 {
  %0 = arith.negf %x : f32
  return %0 : f32
}
func.func @passes_on(%t: tensor<4x8xf32>, %x: f32) -> (tensor<4x8xf32>, f32) {
  %0 = arith.addf %x, %x : f32  // größer
  return %t, %0 : tensor<4x8xf32>, f32
}
"""
EXTRACT = """\
func.func @f(%x: f32) -> f32 {
  %w = arith.constant dense_resource<weights> : tensor<8xf32>
  %i = arith.constant 3 : index
  %e = tensor.extract %w[%i] : tensor<8xf32>
  %y = arith.mulf %e, %x : f32
  return %y : f32
}
"""


@pytest.fixture
def opt(tool):
    return tool("mlir-opt-19")


@pytest.fixture
def shrink(tmp_path):
    def run(source, *command, name="in.mlir", **options):
        if not hasattr(source, "exists"):
            (tmp_path / name).write_bytes(source if isinstance(source, bytes) else source.encode())
            source = tmp_path / name
        report = reducer.shrink(source, command, output=tmp_path / "out", **options)
        assert not [note for note in report.notes if "fault" in note]
        return report, (report.bundle / report.repro).read_text()

    return run


def test_a_late_pass_in_a_nested_pipeline_ends_as_one(opt, shrink, samples, tmp_path):
    source = unpack(samples / "mlir/late-pass.mlir.xz", tmp_path)
    report, text = shrink(source, opt, "{}", f"--pass-pipeline={PIPELINE}")
    assert (text, report.command[2:]) == (IDENTITY, [f"--pass-pipeline=builtin.module({CRASHES})"])
    calls = {each.name: each.calls for each in report.passes}
    assert 0 < calls["failing pass"] < 8 and calls.get("passes", 0) < 4
    assert report.input_valid and "promoteBufferResultsToOutParams" in report.signature.summary
    assert reducer.signature(report.bundle / "crash.log")[0].id == report.signature.id
    lit, checks = (report.bundle / "lit-test.mlir").read_text(), "// CHECK-LABEL: @f\n"
    assert (
        lit == f"// RUN: mlir-opt %s '--pass-pipeline=builtin.module({CRASHES})' | FileCheck %s\n\n{checks}{IDENTITY}"
    )
    assert reducer.verify(report.bundle).reproduces
    passing = {each.change for each in reducer.explain(report.bundle) if each.verdict == "passes"}
    assert f"without {CRASHES}" in passing


def test_two_crashes_in_one_pass_are_told_apart(opt, shrink, samples, tmp_path):
    _report, text = shrink(unpack(samples / "mlir/two-crashes.mlir.xz", tmp_path), opt, "{}", "--remove-dead-values")
    assert text.startswith("func.func private @f(") and text.count("\n") == 1


def test_a_stray_read_is_followed_to_the_place_where_a_smaller_heap_faults(opt, shrink, samples):
    report, text = shrink(samples / "mlir/stray-read.mlir", opt, "{}", "--remove-dead-values")
    assert "arith" not in text and "func.func private" in text and report.culprit == "remove-dead-values"


def test_a_pass_that_crashes_on_every_module_is_a_bug_and_no_fault_of_the_set_up(opt, shrink):
    report, _ = shrink(EXTRACT, opt, "{}", "--cse", "--ensure-debug-info-scope-on-llvm-func")
    assert (report.after.lines, report.culprit) == (1, "ensure-debug-info-scope-on-llvm-func")


def test_a_hang_in_a_cycle_of_blocks(opt, shrink, samples, tmp_path):
    report, text = shrink(
        unpack(samples / "mlir/hang.mlir.xz", tmp_path), opt, "{}", "--cse", "--canonicalize", timeout=3
    )
    assert (report.signature.kind, text.count("cf.br"), report.after.units) == ("hang", 3, 4)


def test_a_placeholder_never_becomes_the_crash(tool, shrink, samples, tmp_path):
    source = unpack(samples / "mlir/100k-generic-cast.mlir.xz", tmp_path)
    report, text = shrink(source, tool("mlir-translate-19"), "--mlir-to-llvmir", "{}")
    assert "unrealized_conversion_cast %arg0 : i64 to i32" in text and report.after.lines == 4 and report.calls < 60


def test_check_across_releases(opt, tool, shrink):
    report, _text = shrink(EXTRACT, opt, "{}", "--cse", "--canonicalize")
    assert report.after.units == 4
    codes = [reducer.check(report.bundle, [tool(f"mlir-opt-{release}")]).exit_code for release in (16, 19, 22)]
    assert codes == [1, 1, 0]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("in.mlir", RETURNS_ARGUMENT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("IN.MLIR", RETURNS_ARGUMENT.rstrip().encode()),
        ("in.mlir", RETURNS_ARGUMENT.encode("latin-1")),
    ],
    ids=["crlf and mark", "upper case and no last newline", "latin-1"],
)
def test_files_as_people_save_them(opt, shrink, name, data):
    assert shrink(data, opt, "{}", f"--pass-pipeline={PIPELINE}", name=name)[1] == IDENTITY


def test_bytecode(opt, shrink):
    data = subprocess.run([opt, "--emit-bytecode"], input=RETURNS_ARGUMENT.encode(), capture_output=True).stdout
    assert shrink(data, opt, "{}", f"--pass-pipeline={PIPELINE}", name="in.mlirbc")[1] == IDENTITY


def test_the_command_comes_from_the_file(opt, shrink):
    run_line = f"// RUN: not --crash {opt} %s \\\n// RUN:   --pass-pipeline='{PIPELINE}' | FileCheck %s\n"
    assert shrink(run_line + RETURNS_ARGUMENT)[1] == IDENTITY
    embedded = (
        RETURNS_ARGUMENT
        + f'{{-#\n external_resources: {{\n mlir_reproducer: {{\n pipeline: "{PIPELINE}"\n }}\n }}\n#-}}\n'
    )
    assert shrink(embedded, opt, "{}", "--run-reproducer")[1] == IDENTITY
    with pytest.raises(reducer.ReducerError, match="give the failing command"):
        shrink("// RUN: rm %s\n" + RETURNS_ARGUMENT)


def test_a_tool_that_prints_no_generic_form(opt, shrink, tmp_path):
    _, text = shrink(EXTRACT, script(tmp_path / "wrapper.sh", f'exec {opt} "$1" --canonicalize'), "{}")
    assert "mulf" not in text and "%x" not in text and "tensor.extract" in text


def test_blocks_go_where_the_tool_cannot_print_its_input(tool, shrink, samples, tmp_path):
    """Release 16 does not know one of the ops."""
    report, text = shrink(unpack(samples / "mlir/hang.mlir.xz", tmp_path), tool("mlir-opt-16"), "{}")
    assert "^" not in text and "arith.maximumf" in text and report.after.units == 3


def test_keep_command(opt, shrink):
    report, _text = shrink(RETURNS_ARGUMENT, opt, "{}", f"--pass-pipeline={PIPELINE}", keep_command=True)
    assert report.command[2] == f"--pass-pipeline={PIPELINE}" and report.after.units == 2
    found = reducer.bisect(report.bundle, passes=True)
    assert (found.last_old, found.first_new) == ("cse", CRASHES)
    assert "memref" in (report.bundle / "bisect/before.mlir").read_text()
    assert "Pass at fault" in (report.bundle / "issue.md").read_text()


def test_invalid_input_is_the_users_fault(opt, shrink):
    report, _ = shrink(RETURNS_ARGUMENT.replace("-> f32 {", "-> i32 {"), opt, "{}", "--cse")
    issue = (report.bundle / "issue.md").read_text()
    assert (
        report.input_valid is False and "fails its own verifier" in issue.split("\n\n")[1] and "github.com" not in issue
    )


def test_a_result_is_not_itself_broken_in_the_way_that_a_pass_broke_the_input(opt, shrink):
    dot = "linalg.dot ins(%a, %a : memref<4xi32>, memref<4xi32>) outs(%b : memref<i32>)"
    source = f"func.func @f(%a: memref<4xi32>, %b: memref<i32>) {{\n  {dot}\n  return\n}}\n"
    report, text = shrink(source, opt, "{}", "--convert-tensor-to-spirv")
    assert "expected add/mul" in report.signature.summary
    assert report.input_valid and "linalg.dot ins" in text


def test_text_too_damaged_to_parse(opt, shrink):
    report, text = shrink(RETURNS_ARGUMENT + "}\n", opt, "{}")
    assert "plain text" in report.notes[0] and len(text) < 4


def test_a_misspelt_flag(opt, cli, tmp_path):
    (tmp_path / "in.mlir").write_text(EXTRACT)
    done = cli("shrink", "in.mlir", "--", opt, "{}", "--canonicalise", cwd=tmp_path)
    assert done.returncode == 2 and "Unknown command line argument '--canonicalise'" in done.stderr


@pytest.fixture
def dump_log(opt, tmp_path):
    (tmp_path / "model.mlir").write_text(RETURNS_ARGUMENT)
    flags = [f"--pass-pipeline={PIPELINE}", "--mlir-print-ir-before-all", "--mlir-disable-threading"]
    return subprocess.run([opt, tmp_path / "model.mlir", *flags], capture_output=True, text=True).stderr


def test_the_last_dump_of_a_log(dump_log, shrink, cli, tmp_path):
    stamped = "".join(f"2026-03-02T09:14:00.1234567Z {line}\r\n" for line in dump_log.splitlines())
    report, text = shrink(stamped, name="CRASH.LOG")
    assert text == IDENTITY and len(report.command) == 3
    [named] = json.loads(cli("signature", "-", "--json", input=dump_log).stdout)
    assert (named["id"], named["kind"]) == (report.signature.id, "signal")


def test_a_cut_dump_is_closed_and_tried(dump_log, shrink):
    head, _, tail = dump_log.rpartition("  }\n}\n")
    assert shrink(head + "[... truncated ...]\n" + tail, name="crash.log")[1] == IDENTITY
    head = head.rpartition("  func.func @passes_on")[0]
    with pytest.raises(reducer.DoesNotFail, match=r"incomplete.*crash-reproducer"):
        shrink(head + "[... truncated ...]\n" + tail, name="crash.log")


def test_see_current_operation(tool, shrink):
    source = "llvm.func @g(%a: i64) {\n%0 = builtin.unrealized_conversion_cast %a : i64 to i32\nllvm.return\n}\n"
    command = [tool("mlir-translate-19"), "--mlir-to-llvmir"]
    log = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    assert "i64 to i32" in shrink(log, *command, "{}", name="crash.log")[1]


@pytest.mark.parametrize("criterion", ["match", "test", "test alone"])
def test_any_criterion_keeps_the_generic_form_and_the_shorter_pipeline(tmp_path, tool, samples, criterion):
    command = [tool("mlir-opt-19"), "{}", "--cse", "--test-vector-linearize", "--symbol-dce"]
    expected = reducer.shrink(samples / "mlir/mixed.mlir", command, output=tmp_path / "plain")
    runs = 'shift; "$@"' if criterion == "test" else 'mlir-opt-19 "$1" --test-vector-linearize'
    options = {"test": script(tmp_path / "test.sh", f"{runs} 2>&1 | grep -q 'Stack dump'")}
    options = {"match": "Stack dump"} if criterion == "match" else options
    given = None if criterion == "test alone" else command
    report = reducer.shrink(samples / "mlir/mixed.mlir", given, output=tmp_path / "out", **options)
    assert report.oracle == "mlir" and report.after.units <= expected.after.units + 1 and "--cse" not in report.command
    assert reducer.check(report.bundle).exit_code == 1
