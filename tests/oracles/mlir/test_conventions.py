"""What MLIR's lexer, its printers and lit allow beyond the usual."""

import subprocess
from pathlib import Path

import pytest
from reducer.oracles.mlir import implied, pass_pipeline
from reducer.oracles.mlir.run_lines import run_lines
from reducer.strategies.mlir import from_log, syntax
from reducer.strategies.mlir.passes import weights

SWITCHES = """func.func @f(%i: index, %n: i32) {
  scf.index_switch %i
  case 2 {
    scf.yield
  }
  default {
    scf.yield
  }
  cf.switch %n : i32, [default: ^end, 7: ^end]
^end:
  return
}
"""


@pytest.mark.parametrize(
    "lines",
    [
        "// RUN: mlir-opt %s --cse > %t && FileCheck %s < %t",
        "// RUN: mlir-opt %s -o %t --cse 2>%t.err; cat %t",
        "/// RUN: not mlir-opt <%s \\ \n/// RUN: --cse 2>&1|FileCheck %s",
        "// RUN: mlir-opt %t --inline\n// RUN: mlir-opt %s --irdl-file=%S/x\n// RUN: mlir-opt %s --cse",
    ],
)
def test_run_lines(lines):
    assert run_lines(lines + "\n", Path())[-1].stages == [("mlir-opt", "{}", "--cse")]


def test_quoted_operators_and_percent_signs_stay():
    assert run_lines("// RUN: mlir-opt %s --p='a|b>1%%s'", Path())[0].stages[0][2] == "--p=a|b>1%s"


def test_a_reproducers_escapes_and_settings():
    text = r'pipeline: "a{x=\22\C3\A9\\41\"}", disable_threading: false, verify_each: false'
    assert implied.embedded_pipeline(text) == ['--pass-pipeline=a{x="é\\41"}', "--verify-each=false"]


def test_a_logs_command_keeps_what_the_dump_needs():
    line = 'mlir-opt in.mlir --allow-unregistered-dialect --pass-pipeline "m(a,b{x={1,2} y=3})" -o out'
    assert implied.from_log("", line, "b")[2:] == ("--b=x={1,2} y=3", "--allow-unregistered-dialect")
    assert implied.from_log("", line, None)[3:] == ("--pass-pipeline=m(a,b{x={1,2} y=3})",)


def test_a_dump_goes_on_through_switches(tool):
    command = [tool("mlir-opt-19"), "--symbol-dce", "--mlir-print-ir-before-all"]
    extract = from_log.extract(subprocess.run(command, input=SWITCHES, capture_output=True, text=True).stderr)
    assert extract.whole and "7: ^bb1" in extract.text


@pytest.mark.parametrize("element", ["tf32", "bf16", "ui8", "complex<f32>", "complex<i16>"])
def test_a_large_literal_becomes_a_zero_of_its_type(tool, element):
    text = f'module attributes {{x.y = dense<"0x{"0" * weights.LARGE}"> : tensor<8x{element}>}} {{}}'
    [span] = weights.large_literals(text)
    start, end, zero = span
    subprocess.run([tool("mlir-opt-19")], input=text[:start] + zero + text[end:], text=True, check=True)


def test_marks_that_are_not_what_they_seem():
    code = '// {-#\n"a.b"(%v#1) {s = "{-#", m = #0} : (!$t) -> ()\n'
    assert syntax.metadata_start(code) == syntax.metadata_start(code + "{-# #-}") == len(code)
    assert syntax.ALIAS.findall(code) == ["#0", "!$t"]


def test_the_tools_own_options_are_no_passes():
    words = ["mlir-opt", "--output-split-marker=x", "--remarks-filter=.*", "--profile-actions-to=f", "--cse"]
    assert pass_pipeline.passes(words) == ["--cse"]
