"""Real failures of JAX 0.8."""

import json

import pytest

import reducer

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


def test_an_unknown_platform(tmp_path):
    (tmp_path / "in.hlo").write_text(HLO)
    with pytest.raises(reducer.ReducerError, match="--target is one of cpu"):
        reducer.shrink(tmp_path / "in.hlo", target="cuda:90", output=tmp_path / "out")
