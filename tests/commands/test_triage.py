import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.standins import eventually, script

import reducer

BUGS = {
    "ONE": "LLVM ERROR: cannot fold | @team",
    "TWO": "x.mlir:1:1: error: no such type",
    "THREE": "LLVM ERROR: third",
}


@pytest.fixture
def night(tmp_path):
    """Twelve files of two bugs, two that pass, and one that is no text. Each run is written to `log/runs`."""
    (tmp_path / "log").mkdir()
    checks = (f"grep -q {word} \"$1\" && {{ echo '{message}'; exit 1; }}" for word, message in BUGS.items())
    tool = script(tmp_path / "cc.sh", "\n".join([f'cksum <"$1" >>{tmp_path}/log/runs', *checks, "exit 0"]))
    for number in range(14):
        path = tmp_path / f"crashes/{number % 2}/crash{number // 2}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        word = "fine" if number >= 12 else "ONE" if number % 3 else "TWO"
        path.write_text("".join(f"line{n}\n" for n in range(number + 3)) + f"{word}\n")
    (tmp_path / "crashes/core").write_bytes(b"\0\1\2")
    return tmp_path, [str(tool), "{}"]


def triage(night, output="bugs", **options):
    folder, command = night
    return reducer.triage(folder / "crashes", command, output=folder / output, writable=[folder / "log"], **options)


def test_one_bundle_for_each_bug(night):
    bugs = triage(night)
    assert [(len(bug.inputs), Path(bug.bundle, "repro.txt").read_text().strip()) for bug in bugs] == [
        (8, "ONE"),
        (4, "TWO"),
    ]
    assert (len(bugs.passing), [Path(name).name for name in bugs.unreadable]) == (2, ["core"])
    assert {path.parent.name for path in night[0].glob("bugs/*/report.json")} == {bug.id for bug in bugs}
    row = next(line for line in (night[0] / "bugs/index.md").read_text().splitlines() if "cannot fold" in line)
    assert (
        row
        == f"| `LLVM ERROR: cannot fold \\| @team` | 8 | 1 line |  | **new** | [{bugs[0].id}]({bugs[0].id}/issue.md) |"
    )


def test_a_second_call_runs_nothing_and_known_bugs_are_not_shrunk(night):
    folder = night[0]
    first = triage(night)
    runs = (folder / "log/runs").read_text()
    assert triage(night) == first and (folder / "log/runs").read_text() == runs
    (folder / "crashes/new.txt").write_text("a\nTHREE\n")
    second = triage(night, "tonight", known=folder / "bugs")
    assert [(bug.known, Path(bug.bundle).parent.name) for bug in second] == [(False, "tonight"), *[(True, "bugs")] * 2]
    assert len(list(folder.glob("tonight/*/report.json"))) == 1
    assert all(bug.known for bug in triage(night, "tomorrow", known=folder / "tonight"))


def test_it_goes_on_after_a_kill(night, cli):
    folder, command = night
    arguments = ["triage", "crashes", "-o", "bugs", "-j", "1", "--writable", "log", "--json", "--junit", "j.xml", "--"]
    process = subprocess.Popen([sys.executable, "-m", "reducer", *arguments, *command], cwd=folder)
    assert eventually(lambda: any(folder.glob("bugs/*/report.json")))
    process.kill()
    process.wait()
    largest = subprocess.getoutput(f"cksum <{folder}/crashes/1/crash5.txt")
    bugs = json.loads(cli(*arguments, *command, cwd=folder).stdout)
    assert [sorted(bug) for bug in bugs] == [["bundle", "id", "inputs", "known", "summary"]] * 2
    assert (folder / "log/runs").read_text().splitlines().count(largest) == 1
    assert ElementTree.parse(folder / "j.xml").getroot().get("failures") == "2"


def test_groups_whose_results_are_one_are_merged(tmp_path):
    """The tool gives its reason only once the line `b` is gone, so at first there are two groups."""
    body = 'grep -q BUG "$1" || exit 0; echo "x:1:1: error: cannot lower"; grep -q b "$1" || echo "  while in a loop"; exit 1'
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"{name}\nBUG\n")
    tool = script(tmp_path / "cc.sh", body)
    [bug] = reducer.triage([tmp_path / "a.txt", tmp_path / "b.txt"], [tool, "{}"], output=tmp_path / "bugs")
    assert len(bug.inputs) == 2 and len(list(tmp_path.glob("bugs/*/report.json"))) == 1


def test_the_crashes_met_on_the_way_are_fed_back(night):
    folder, command = night
    (folder / "both.txt").write_text("ONE\nx\nTHREE\ny\n")
    met = reducer.shrink(folder / "both.txt", command, output=folder / "both", writable=[folder / "log"])
    [bug] = reducer.triage(met.bundle / "other", output=folder / "bugs")
    assert Path(bug.bundle, "repro.txt").read_text().strip() == "THREE"


def test_shrink_keeps_the_bundle_of_another_input_and_points_to_triage(night, monkeypatch):
    folder, command = night
    monkeypatch.chdir(folder)
    for half in "01":
        reducer.shrink(f"crashes/{half}/crash0.txt", command, writable=["log"])
    assert [(folder / name / "repro.txt").read_text().strip() for name in ("crash0-1.reduced", "crash0.reduced")] == [
        "TWO",
        "ONE",
    ]
    with pytest.raises(reducer.ReducerError, match="reducer triage"):
        reducer.shrink("crashes", command)


def test_equal_reproducers_of_two_bugs_are_both_kept(tmp_path):
    tool = script(tmp_path / "cc.sh", 'grep -q "load ops.inc" "$1" && [ -s ops.inc ] || exit 0; cat ops.inc; exit 1')
    for name in ("tiling", "folding"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "in.txt").write_text("a\nload ops.inc\n")
        (tmp_path / name / "ops.inc").write_text(f"LLVM ERROR: {name} failed\n")
    bugs = reducer.triage(sorted(tmp_path.glob("*/in.txt")), [tool, "{}"], output=tmp_path / "bugs")
    assert len(bugs) == len(list(tmp_path.glob("bugs/*/report.json"))) == 2


def test_an_input_that_fails_only_some_of_the_time_is_found(tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "in.txt").write_text("BUG\n")
    count = f"echo >>{tmp_path}/log/n; [ $(($(wc -l <{tmp_path}/log/n) % 3)) = 1 ] && exit 0"
    tool = script(tmp_path / "cc.sh", f'grep -q BUG "$1" || exit 0; {count}; echo "LLVM ERROR: boom"; exit 1')
    bugs = reducer.triage(tmp_path / "in.txt", [tool, "{}"], output=tmp_path / "bugs", writable=[tmp_path / "log"])
    assert [bug.summary for bug in bugs] == ["LLVM ERROR: boom"] and not bugs.passing


def test_links_are_followed_once_and_a_file_may_vanish(night):
    folder = night[0]
    (folder / "worker").mkdir()
    (folder / "worker/new.txt").write_text("THREE\n")
    (folder / "worker/back").symlink_to(folder / "crashes")
    (folder / "crashes/worker").symlink_to(folder / "worker")
    (folder / "crashes/gone.txt").symlink_to(folder / "nowhere")
    bugs = triage(night)
    assert [len(bug.inputs) for bug in bugs] == [8, 4, 1] and len(bugs.unreadable) == 2


def test_a_spent_budget_loses_no_bug_and_a_later_night_finishes_it(night, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules[reducer.triage.__module__], "shrink_all", lambda *arguments: None)
        assert [bug.bundle for bug in triage(night)] == [None, None]
    for path in night[0].glob("crashes/*/*"):
        path.touch()
    late = triage(night, budget=1e-6)
    assert len(late) == 2 and len(late.not_run) == 14
    tomorrow = triage(night, "tomorrow", known=night[0] / "bugs")
    assert all(bug.known and Path(bug.bundle, "repro.zip").exists() for bug in tomorrow)
