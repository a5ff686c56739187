"""`minimal` means that every edit got a real answer."""

import pytest
from support.standins import compiler, needing, numbers, script

import reducer
from reducer import thresholds


def counting(folder, action, runs):
    """Does `action` in the runs of these numbers."""
    (folder / "log").mkdir()
    return f"echo >>{folder}/log/n; case $(wc -l <{folder}/log/n) in {'|'.join(map(str, runs))}) {action};; esac"


def shrink(folder, tool, **options):
    source = numbers(folder / "in.txt", 8)
    report = reducer.shrink(source, [tool, "{}"], output=folder / "out", jobs=1, writable=[folder / "log"], **options)
    return report.status, (report.bundle / "repro.txt").read_text().split()


@pytest.mark.parametrize("runs", [range(6, 8), range(6, 14), range(8, 11)])
def test_refusals_during_an_outage_are_asked_again(tmp_path, monkeypatch, runs):
    monkeypatch.setattr(thresholds, "OUTAGE_PAUSES", (0, *[0.01] * 9))
    tool = compiler(tmp_path, "line2", "line6", before=counting(tmp_path, "echo 'no licence'; exit 1", runs))
    assert shrink(tmp_path, tool) == ("minimal", ["line2", "line6"])


def test_a_time_out_is_asked_again(tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "SLACK_SECONDS", 0.5)
    once = f'[ "$(cat "$1")" = line2 ] && mkdir {tmp_path}/log/slept && sleep 30'
    (tmp_path / "log").mkdir()
    assert shrink(tmp_path, compiler(tmp_path, "line2", before=once)) == ("minimal", ["line2"])


def test_a_lasting_outage_stops_the_search_and_poisons_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "OUTAGE_PAUSES", (0, 0.01))
    tool = compiler(tmp_path, "line2", "line6", before=counting(tmp_path, "echo 'no licence'; exit 1", range(6, 30)))
    with pytest.raises(reducer.DoesNotFail, match="no longer"):
        shrink(tmp_path, tool)
    assert reducer.Report.read(tmp_path / "out").status == "interrupted"
    (tmp_path / "log/n").write_text("\n" * 30)
    assert reducer.shrink(tmp_path / "out").after.lines == 2


def test_does_not_fail_says_how_often_it_tried(tmp_path):
    tool = script(tmp_path / "cc.sh", counting(tmp_path, "", [1]))
    with pytest.raises(reducer.DoesNotFail, match=r"in 7 runs.*--tries"):
        shrink(tmp_path, tool, tries=7)
    assert len((tmp_path / "log/n").read_text()) == 7


def test_a_memory_blow_up_is_shrunk_as_a_hang_is(tmp_path):
    (tmp_path / "log").mkdir()
    grow = """exec python3 -c 'import time; x = b"x" * (150 << 20); time.sleep(30)'"""
    tool = script(tmp_path / "cc.sh", f"{needing('line5')} || exit 0; {grow}")
    assert shrink(tmp_path, tool, memory="100M") == ("minimal", ["line5"])
    assert "more than 100 MiB" in (tmp_path / "out/issue.md").read_text()
    assert reducer.check(tmp_path / "out").verdict == "same"


@pytest.mark.parametrize("seconds", [0, 0.2])
def test_a_word_that_is_new_in_each_run_is_no_part_of_the_bug(tmp_path, seconds):
    (tmp_path / "log").mkdir()
    name = "$(tr -dc a-z </dev/urandom | head -c 9)"
    body = f'sleep {seconds}; grep -qx line7 "$1" || exit 0; echo "LLVM ERROR: cannot lower kernel_{name} to a loop"; exit 1'
    assert shrink(tmp_path, script(tmp_path / "cc.sh", body)) == ("minimal", ["line7"])
    assert reducer.Report.read(tmp_path / "out").rate_after == 1 and reducer.check(tmp_path / "out").verdict == "same"


@pytest.mark.parametrize("expected", ["7", "$(cat expected.txt)"])
def test_a_comparison_with_stored_values_is_refused(tmp_path, monkeypatch, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log").mkdir()
    (tmp_path / "expected.txt").write_text("7\n")
    said = "outputs do not match" if "cat" in expected else "the result $(wc -c <$1) does not match 7"
    body = f'grep -q line "$1" && [ -n "{expected}" ] || {{ echo "no entry point"; exit 2; }}; echo "[FAILED] {said}"; exit 1'
    with pytest.raises(reducer.ReducerError, match=r"stored values.*--against"):
        shrink(tmp_path, script(tmp_path / "cc.sh", body))
    assert not (tmp_path / "out/repro.zip").exists()


def test_a_result_that_is_merely_slow_is_no_hang(tmp_path):
    (tmp_path / "log").mkdir()
    tool = script(tmp_path / "cc.sh", f"{needing('line3')} || exit 0; {needing('line5')} && sleep 60; sleep 0.8")
    assert shrink(tmp_path, tool, timeout=2.5)[1] == ["line3", "line5"]
