"""A lit test is its own command, and only what it does not expect is a failure."""

import pytest

import reducer

HEALTHY = "func.func @g(%a: i1) -> i1 {\n  return %a : i1\n}\n"
INVALID = "func.func @g(%a: i1) -> i8 {\n  return %a : i1\n}\n"
CRASHING = """func.func @g() -> i8 {
  %t = arith.constant dense_resource<gone> : tensor<i8>
  %e = tensor.extract %t[] : tensor<i8>
  return %e : i8
}
"""


@pytest.fixture
def shrink(tmp_path, tool):
    def run(text):
        (tmp_path / "test.mlir").write_text(text.replace("OPT", tool("mlir-opt-19")))
        return reducer.shrink(tmp_path / "test.mlir", output=tmp_path / "out", tries=1, jobs=1)

    return run


def test_an_error_under_not_is_no_failure(shrink):
    with pytest.raises(reducer.DoesNotFail, match="the error that they expect"):
        shrink(f"// RUN: not OPT %s 2>&1 | FileCheck %s\n{INVALID}")


def test_the_part_of_a_split_test_that_crashes_is_shrunk(shrink):
    lines = [
        "split-file %s %t",
        "not OPT %t/invalid.mlir",
        "OPT %t/healthy.mlir",
        "not OPT -canonicalize < %t/bad.mlir",
    ]
    parts = {"invalid": INVALID, "healthy": HEALTHY, "bad": CRASHING}
    text = "".join(f"// RUN: {line}\n" for line in lines)
    report = shrink(text + "".join(f"//--- {name}.mlir\n{part}" for name, part in parts.items()))
    assert "ElementsAttr" in report.signature.summary
    assert "tensor.extract" in (report.bundle / "repro.mlir").read_text()


def test_a_test_that_lit_cannot_read_is_refused(shrink):
    with pytest.raises(reducer.ReducerError, match="lit cannot read"):
        shrink(f"// REDEFINE: %{{a}} = b\n// RUN: OPT %s\n{HEALTHY}")
