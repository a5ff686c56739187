"""Real failures of released IREE compilers."""

import json
import subprocess
from pathlib import Path

import pytest
from reducer.oracles.iree import flags, reproducers
from support.standins import unpack

import reducer

COMPILE = ("iree-compile", "{}", "--iree-hal-target-backends=llvm-cpu")
MISSING_FEATURE = """\
func.func @f(%a: tensor<i32>) -> tensor<i32> {
  %0 = linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = []} outs(%a : tensor<i32>) {
  ^bb0(%x: i32):
    %1 = llvm.call_intrinsic "llvm.x86.sse42.crc32.32.32"(%x, %x) : (i32, i32) -> i32
    linalg.yield %1 : i32
  } -> tensor<i32>
  return %0 : tensor<i32>
}
"""


@pytest.fixture(scope="module")
def python(toolchain):
    return toolchain("iree-3.1")


def test_a_real_models_training_step(python, samples, tmp_path):
    source = unpack(samples / "mlir/gpt2-train-step.mlir.xz", tmp_path)
    report = reducer.shrink(source, COMPILE, python=python, output=tmp_path / "out")
    assert (report.oracle, report.after.units, report.command) == ("iree", 4, list(COMPILE))
    assert "iree-stablehlo-to-stablehlo-preprocessing" in " ".join(report.facts) and report.calls < 130
    lower = json.loads((report.bundle / "ir/report.json").read_text())
    assert lower["command"][::2] == [
        "iree-opt",
        "--pass-pipeline=builtin.module(iree-stablehlo-to-stablehlo-preprocessing)",
    ]


def test_a_refusal_keeps_what_a_later_release_mends(python, toolchain, samples, tmp_path):
    """The input is the compiler's own reproducer, whose pipeline `iree-opt` cannot parse, and there is no command."""
    source, tool = tmp_path / "crash.mlir", Path(python).with_name("iree-compile")
    writing = f"--mlir-pass-pipeline-crash-reproducer={source}"
    subprocess.run([tool, samples / "mlir/onnx-conv.mlir", COMPILE[2], writing], capture_output=True)
    report = reducer.shrink(source, python=python, output=tmp_path / "out")
    text = (report.bundle / report.repro).read_text()
    assert report.command == list(COMPILE) and "auto_pad" in text and "opset_version" in text and "Relu" not in text
    assert reducer.check(report.bundle, python=toolchain("iree-3.13")).exit_code == 0
    assert {each.change: each.verdict for each in reducer.explain(report.bundle)}["target vmvx"] == "same"


def test_a_crash_in_llvms_back_end_goes_down_to_llvm_ir(python, tool, tmp_path):
    tool("llc-19")
    (tmp_path / "in.mlir").write_text(MISSING_FEATURE)
    command = (*COMPILE, "--iree-llvmcpu-target-cpu=generic")
    report = reducer.shrink(tmp_path / "in.mlir", command, python=python, output=tmp_path / "out")
    assert "It fails in the phase hal." in report.facts
    text = (report.bundle / "ir/repro.ll").read_text()
    assert "crc32" in text and text.count("\n") < 20


def test_options_that_iree_cannot_read_back():
    written = "--pass-pipeline=builtin.module(iree-a{target-registry=1},iree-b{path= level=2 dump-x-path=/d})"
    assert reproducers.for_iree(("mlir-opt", "{}", written))[::2] == (
        "iree-opt",
        "--pass-pipeline=builtin.module(iree-a,iree-b{level=2 })",
    )
    assert reproducers.for_iree(("mlir-opt", "{}", "--cse")) == ("mlir-opt", "{}", "--cse")


def test_another_target_takes_the_place_of_all_the_flags_of_one():
    words = (*COMPILE, "--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3")
    assert flags.for_target(words, "vmvx")[2:] == ("--iree-opt-level=O3", "--iree-hal-target-backends=vmvx")
    assert "llvm-cpu" not in flags.other_targets(words)


@pytest.fixture(scope="module")
def with_runtime(toolchain):
    return toolchain("iree-3.1", "iree-base-runtime==3.1.0")


def test_mlir_with_no_command_is_run_and_compared_op_by_op(with_runtime, samples, tmp_path):
    report = reducer.shrink(samples / "mlir/rotation.mlir", oracle="iree", python=with_runtime, output=tmp_path / "out")
    text = (report.bundle / "repro.mlir").read_text()
    # The rotation needs some op before it. On an argument, the same stray read is a segfault and no wrong result.
    assert report.signature.kind == "mismatch" and "mod" in text and text.count("= linalg.") <= 2
    assert "linalg.add" not in text and "linalg.mul" not in text
    assert "iree-org" in report.tracker and "op by op" in report.sections["Values"]


HALF_WRITTEN = """\
func.func @f(%x: tensor<2xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32>
  %1 = tensor.insert_slice %x into %0[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return %1 : tensor<4xf32>
}
"""
# IREE 3.1 runs this on the CPU, and dies of it on vmvx.
UNUSED_FILL = """\
func.func @f(%x: tensor<f32>, %y: f32) {
  %0 = linalg.fill ins(%y : f32) outs(%x : tensor<f32>) -> tensor<f32>
  return
}
"""


def test_a_crash_of_the_reference_is_not_the_bug(with_runtime, tmp_path):
    (tmp_path / "in.mlir").write_text(UNUSED_FILL)
    with pytest.raises(reducer.ReducerError, match="its reference does not run"):
        reducer.shrink(tmp_path / "in.mlir", oracle="iree", python=with_runtime, output=tmp_path / "out")


def test_what_was_never_written_is_no_wrong_result(with_runtime, tmp_path):
    (tmp_path / "in.mlir").write_text(HALF_WRITTEN)
    with pytest.raises(reducer.DoesNotFail):
        reducer.shrink(tmp_path / "in.mlir", oracle="iree", python=with_runtime, output=tmp_path / "out")


def test_mlir_with_no_command_that_does_not_compile_gets_the_compilers_command(with_runtime, tmp_path):
    (tmp_path / "in.mlir").write_text(MISSING_FEATURE)
    report = reducer.shrink(tmp_path / "in.mlir", oracle="iree", python=with_runtime, output=tmp_path / "out")
    assert report.command[0] == "iree-compile" and not report.drivers
