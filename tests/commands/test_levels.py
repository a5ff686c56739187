"""A lower level is a bundle with a command of its own."""

import subprocess

import pytest
from reducer.oracles.common.command import CommandOracle
from support.standins import compiler, numbers, script

import reducer
from reducer.contracts import Lowered
from reducer.progress import Progress


@pytest.fixture
def command(tmp_path, monkeypatch):
    """The level below `lineN` needs `lineN+1`, down to line3."""
    tools = [compiler(tmp_path, "line1")]
    for level in (2, 3):
        tools.append(script(tmp_path / f"cc{level}.sh", tools[0].read_text().replace("line1", f"line{level}")))

    def lower(self, case, plan):
        level = int(case.program.text.strip().removeprefix("line"))
        data = numbers(tmp_path / "lowered.txt", 30).read_bytes()
        return Lowered("low.txt", data, words=(str(tools[level]), "{}")) if level < 3 else None

    monkeypatch.setattr(CommandOracle, "lower", lower)
    return [tools[0], "{}"]


def results(bundle):
    return [(bundle / level / "repro.txt").read_text().strip() for level in (".", "ir", "ir/ir")]


def test_a_lower_level_may_have_one_itself(tmp_path, command):
    report = reducer.shrink(numbers(tmp_path / "in.txt", 30), command, output=tmp_path / "out")
    assert results(report.bundle) == ["line1", "line2", "line3"]
    assert subprocess.run([report.bundle / "ir/ir/run.sh"], capture_output=True).stdout == b"LLVM ERROR: boom\n"


def test_a_lower_level_goes_on_after_an_interruption(tmp_path, command):
    class Interrupting(Progress):
        def status(self, name, stats, calls):
            if (tmp_path / "out/ir/report.json").exists() and 1 < stats.lines < 30:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reducer.shrink(
            numbers(tmp_path / "in.txt", 30), command, output=tmp_path / "out", progress=Interrupting(), jobs=1
        )
    assert reducer.Report.read(tmp_path / "out/ir").status == "interrupted"
    reducer.shrink(tmp_path / "out")
    assert results(tmp_path / "out") == ["line1", "line2", "line3"]
    assert reducer.Report.read(tmp_path / "out/ir").before.lines == 30
