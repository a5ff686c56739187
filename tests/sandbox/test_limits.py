"""Each runs under a cap on memory and CPU time, which only a runaway would reach."""

import resource

import pytest
from support.standins import crashing, script


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))


def nested(depth):
    return (
        '"t.region"() ({\n' * depth
        + '"t.bad"() : () -> ()\n"t.end"() : () -> ()\n'
        + '}) : () -> ()\n"t.end"() : () -> ()\n' * depth
    )


@pytest.fixture
def shrink(tmp_path, cli):
    tool = script(tmp_path / "cc.sh", f'if grep -q t.bad "$1"; then {crashing()}; fi')
    return lambda name: cli("shrink", name, "--", tool, "{}", cwd=tmp_path, preexec_fn=capped)


def test_regions_1000_deep(tmp_path, shrink):
    (tmp_path / "deep.mlir").write_text(nested(1000))
    done = shrink("deep.mlir")
    assert done.returncode == 0 and "fault" not in done.stderr
    assert (tmp_path / "deep.reduced/repro.mlir").read_text().count("\n") < 6


def test_regions_past_the_limit(tmp_path, shrink):
    (tmp_path / "deep.mlir").write_text(nested(100_000))
    done = shrink("deep.mlir")
    assert done.returncode == 2 and "more than 2000 deep" in done.stderr


def test_one_line_of_100_mb(tmp_path, shrink):
    blob = '%0 = "t.constant"() {value = dense<"0x' + "AB" * 50_000_000 + '"> : tensor<50000000xi8>} : () -> i8\n'
    (tmp_path / "wide.mlir").write_text(blob + '"t.bad"() : () -> ()\n')
    assert shrink("wide.mlir").returncode == 0
    assert (tmp_path / "wide.reduced/repro.mlir").read_text() == '"t.bad"() : () -> ()\n'


def test_lines_past_the_limit(tmp_path, shrink):
    (tmp_path / "long.txt").write_text("x\n" * 13_000_000)
    done = shrink("long.txt")
    assert done.returncode == 2 and "the limit is 12,000,000" in done.stderr


def test_a_file_past_the_limit(tmp_path, shrink):
    with open(tmp_path / "huge.mlir", "wb") as file:
        file.truncate(5 << 30)
    done = shrink("huge.mlir")
    assert done.returncode == 2 and "limit of 4 GiB" in done.stderr
