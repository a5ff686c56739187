"""Whole shrinks of LLVM IR, with the real llc and llvm-reduce."""

import subprocess

import pytest
from reducer.strategies.llvm import llvm_reduce

import reducer
from reducer.contracts import ReducerError

MODULE = """\
define i32 @innocent(i32 %a) {
  %b = mul i32 %a, 3
  ret i32 %b
}
define i32 @guilty(i32 %a) {
  %b = add i32 %a, 7
  %c = call i32 @llvm.amdgcn.workitem.id.x()
  %d = xor i32 %b, %c
  ret i32 %d
}
declare i32 @llvm.amdgcn.workitem.id.x()
"""


@pytest.fixture
def shrink(tmp_path, tool):
    (tmp_path / "m.ll").write_text(MODULE)
    command = [tool("llc-19"), "-mtriple=x86_64", "{}", "-o", "/dev/null"]
    return lambda name, **options: reducer.shrink(tmp_path / name, command, output=tmp_path / "out", jobs=1, **options)


def test_bitcode_is_shrunk_by_llvm_reduce_and_ends_as_text(shrink, tool, tmp_path):
    subprocess.run([tool("llvm-as-19"), "m.ll"], cwd=tmp_path, check=True)
    report = shrink("m.bc")
    text = (report.bundle / "repro.ll").read_text()
    assert (report.status, report.input_valid, report.notes) == ("minimal", True, [])
    assert "workitem" in text
    assert not any(word in text for word in ("innocent", "xor", "ModuleID"))
    assert not (report.bundle / "repro.bc").exists()
    assert "Instruction Selection" in (report.bundle / "issue.md").read_text()
    assert subprocess.run([report.bundle / "run.sh"], capture_output=True).returncode not in (0, 1, 125)


@pytest.mark.parametrize(("found", "said"), [(None, "was not found"), ("/bin/false", "failed on this module")])
def test_without_llvm_reduce_it_says_so_and_shrinks_the_text(shrink, monkeypatch, found, said):
    monkeypatch.setattr(llvm_reduce, "find_tool", lambda name, session: found)
    monkeypatch.setattr("reducer.strategies.llvm.PASSES", reducer.strategies.llvm.PASSES[:1])
    report = shrink("m.ll")
    assert said in report.notes[0] and report.status == "incomplete"
    assert report.after.lines < report.before.lines


def test_text_that_is_named_as_bitcode_is_refused(shrink, tmp_path):
    (tmp_path / "m.bc").write_text(MODULE)
    with pytest.raises(ReducerError, match="no LLVM bitcode"):
        shrink("m.bc")


def test_a_lit_test_gives_its_command_and_a_loop_is_straightened(tmp_path, tool):
    loop = MODULE.replace("  %c = call", "  br label %again\nagain:\n  %c = call")
    loop = loop.replace("  ret i32 %d", "  store i32 %d, ptr null\n  br label %again")
    (tmp_path / "m.ll").write_text(f"; RUN: {tool('llc-19')} -mtriple=x86_64 < %s | FileCheck %s\n{loop}")
    report = reducer.shrink(tmp_path / "m.ll", output=tmp_path / "out", jobs=1)
    assert "Cannot select" in report.signature.summary and "llvm-project" in report.tracker
    assert "label" not in (report.bundle / "repro.ll").read_text()


def test_a_target_that_the_build_lacks_is_no_bug(tmp_path, tool):
    (tmp_path / "m.ll").write_text(f'target triple = "tce-unknown-unknown"\n{MODULE}')
    with pytest.raises(ReducerError, match="trivial program"):
        reducer.shrink(tmp_path / "m.ll", [tool("llc-19"), "{}"], output=tmp_path / "out")


def test_llvm_reduce_goes_on_where_only_its_print_of_the_input_passes(tmp_path, tool):
    (tmp_path / "m.ll").write_text(f"; llvm-reduce drops this remark.\n{MODULE}")
    line = f'grep -q remark "$0" || ! grep -q "mul i32" "$0" || exit 0; exec {tool("llc-19")} -mtriple=x86_64 "$0" -o -'
    report = reducer.shrink(tmp_path / "m.ll", ["sh", "-c", line, "{}"], output=tmp_path / "out", jobs=1)
    assert (report.status, report.notes) == ("minimal", [])
    assert "innocent" not in (report.bundle / "repro.ll").read_text()
