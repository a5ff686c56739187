"""Shell lines and RUN lines, read as stages."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reducer.oracles.mlir import shell
from reducer.oracles.mlir.run_lines import run_lines
from reducer.oracles.mlir.steps import Steps

TWO = [("a-opt", "{}", "--x=1 2"), ("b-translate", "--y")]


@pytest.mark.parametrize(
    "line",
    [
        "a-opt {} --x='1 2' | b-translate --y",
        'a-opt "--x=1 2" < {} 2>&1|b-translate - --y > /dev/null',
        "set -o pipefail; cat {} | a-opt --x=1\\ 2 | b-translate --y",
        "a-opt {} --x='1 2' -o t.mlir && b-translate t.mlir --y",
    ],
)
def test_ways_to_write_two_stages(line):
    assert shell.stages(("sh", "-c", line)) == TWO


@pytest.mark.parametrize(
    "line",
    ["a-opt {} $FLAGS | b", "a-opt {} || b", "a-opt {} 'open", "a-opt {} -o m && run --module=m", "a-opt {} *.x"],
)
def test_a_line_that_needs_the_shell_has_no_stages(line):
    assert shell.stages(("sh", "-c", line)) == []


@given(st.lists(st.lists(st.text(" |&;<>'\"\\$x=", max_size=5).map("--".__add__), max_size=3), min_size=2, max_size=4))
def test_joined_stages_are_read_back(flags):
    stages = shell.reading_input([("tool", *each) for each in flags])
    assert shell.stages(shell.joined(stages)) == stages


@given(st.sets(st.integers(0, 3)))
def test_any_subset_of_the_steps_of_several_tools(kept):
    steps = Steps(("sh", "-c", "a-opt {} --cse --q | b-opt '--pass-pipeline=m(r,f(s))' | b-translate --to | llc"))
    assert steps.names == ["--cse", "--q", "r", "s", "b-translate --to | llc"]
    shorter = steps.keeping(kept)
    assert Steps(shorter).names[:-1] == [steps.names[at] for at in sorted(kept)]
    assert shorter[2].count("{}") == 1 and shorter[2].endswith("--to | llc")


def test_passes_that_the_reference_has_too_are_no_steps():
    assert Steps(("sh", "-c", "a-opt {} --cse --q --cse | runner"), "a-opt {} -cse | runner").names == ["--cse", "--q"]


def test_lits_directives():
    text = """// DEFINE: %{passes} = --a
    // DEFINE: %{opt} = env A=1 LD_PRELOAD=x mlir-opt \\
    // DEFINE:   %{passes}
    // RUN: not %{opt} %s 2>&1 | FileCheck %s
    // REDEFINE: %{passes} = --b=%S/c
    // RUN: %{opt} %s > %t.mlir
    // RUN: not --crash mlir-translate %t.mlir | %unknown
    // RUN: rm %s && sh %s
    """
    crashing, refusing = run_lines(text, Path("/x"))
    assert (crashing.stages, crashing.env) == ([("mlir-opt", "--b=/x/c", "{}"), ("mlir-translate",)], {"A": "1"})
    assert refusing.stages == [("mlir-opt", "--a", "{}")] and refusing.expects_error and not crashing.expects_error
