"""Real failures of JAX 0.8."""

import json

import pytest

import reducer

TWO_REPLICAS = """module attributes {mhlo.num_replicas = 2 : i32, mhlo.num_partitions = 1 : i32} {
  func.func @main(%x: tensor<4xf32>) -> tensor<8xf32> {
    %0 = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<4xf32>) -> tensor<8xf32>
    return %0 : tensor<8xf32>
  }
}
"""
HLO = """\
HloModule step

ENTRY main {
  a = f32[4]{0} parameter(0)
  b = f32[4]{0} tanh(a)
  c = f32[4]{0} custom-call(b), custom_call_target="no_such_kernel"
  ROOT d = f32[4]{0} multiply(c, a)
}
"""


def test_hlo_text_is_shrunk_as_stablehlo(toolchain, tmp_path):
    (tmp_path / "module_0001.txt").write_text(HLO)
    report = reducer.shrink(tmp_path / "module_0001.txt", python=toolchain("jax-0.8"), output=tmp_path / "out")
    assert (report.oracle, report.repro, report.drivers) == ("jax", "repro.mlir", ["xla_compile.py"])
    assert report.after.units == 3 and "no_such_kernel" in report.signature.summary and report.input_valid


def test_a_scripts_silent_crash_is_also_shrunk_as_stablehlo(toolchain, samples, tmp_path):
    report = reducer.shrink(samples / "jax/nested_loops.py", python=toolchain("jax-0.8"), output=tmp_path / "out")
    assert "XlaBuilder" in report.signature.summary and "tanh" not in (report.bundle / "repro.py").read_text()
    assert "JAX_DISABLE_JIT" in (report.bundle / "issue.md").read_text()
    lower = (report.bundle / "ir/repro.mlir").read_text()
    assert "stablehlo.while" in lower and "unrealized_conversion_cast" not in lower
    assert "XlaBuilder" in json.loads((report.bundle / "ir/report.json").read_text())["signature"]["summary"]


def test_a_module_for_several_devices_is_compiled_for_as_many(toolchain, tmp_path):
    (tmp_path / "in.mlir").write_text(TWO_REPLICAS)
    with pytest.raises(reducer.DoesNotFail, match="does not fail"):
        reducer.shrink(tmp_path / "in.mlir", python=toolchain("jax-0.8"), output=tmp_path / "out")


def test_an_unknown_platform(tmp_path):
    (tmp_path / "in.hlo").write_text(HLO)
    with pytest.raises(reducer.ReducerError, match="--target is one of cpu"):
        reducer.shrink(tmp_path / "in.hlo", target="cuda:90", output=tmp_path / "out")
