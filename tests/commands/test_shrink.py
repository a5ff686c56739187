import json
import os
import subprocess
import sys

import pytest
from reducer.strategies import text
from support.standins import compiler, crashing, needing, numbers, script

import reducer
from reducer.contracts import Pass


def shrink(folder, command, **options):
    source = folder / "in.txt"
    return reducer.shrink(source if source.exists() else numbers(source), command, output=folder / "out", **options)


def result(report):
    return (report.bundle / report.repro).read_text().split()


@pytest.mark.parametrize("jobs", [1, 2, 8])
def test_keeps_exactly_what_the_crash_needs(tmp_path, jobs):
    report = shrink(tmp_path, [compiler(tmp_path, "line7", "line99", "line150"), "{}"], jobs=jobs)
    assert result(report) == ["line7", "line99", "line150"]
    assert (report.status, report.signature.kind, report.after.lines) == ("minimal", "assertion", 3)
    assert report.calls == sum(each.calls for each in report.passes)
    again = subprocess.run([report.bundle / "run.sh"], cwd="/", capture_output=True, text=True)
    assert (again.returncode, again.stdout) == (1, "LLVM ERROR: boom\n")


def test_one_worker_does_the_same_on_every_run_and_runs_nothing_twice(tmp_path, monkeypatch):
    monkeypatch.setattr("reducer.thresholds.CHEAP_RUN_SECONDS", 60)  # A busy machine must not put off the sampling.
    log = tmp_path / "log"
    log.mkdir()
    command = [compiler(tmp_path, "line7", "line99", before=f'cksum <"$1" >>{log}/runs'), "{}"]
    histories = []
    for _ in range(2):
        shrink(tmp_path, command, jobs=1, writable=[log])
        histories.append(
            (log / "runs").read_text().splitlines()[4:-3]
        )  # This leaves out the sampling and the last steps.
        (log / "runs").unlink()
    assert histories[0] == histories[1]
    assert len(set(histories[0])) == len(histories[0]) > 10


def test_never_slips_into_another_bug_and_keeps_it(tmp_path):
    body = f"if {needing('line7', 'line150')}; then {crashing()}; fi; if {needing('line7')}; then {crashing('other thing')}; fi"
    report = shrink(tmp_path, [script(tmp_path / "cc.sh", body), "{}"])
    assert result(report) == ["line7", "line150"]
    [(key, summary)] = report.others.items()
    assert summary == "LLVM ERROR: other thing"
    assert (report.bundle / "other" / key / "repro.txt").read_text() == "line7\n"


def test_drops_flags_and_variables_unless_told_to_keep_them(tmp_path, monkeypatch):
    monkeypatch.setenv("MLIR_NEEDED", "a b")
    monkeypatch.setenv("MLIR_IDLE", "1")
    tool = compiler(tmp_path, "line7", before='case "$*:$MLIR_NEEDED" in *"--level 3"*:"a b") ;; *) exit 0 ;; esac')
    command = [tool, "{}", "--idle", "--level", "3", "--also=idle"]
    report = shrink(tmp_path, command)
    assert (report.command, report.env) == (["./cc.sh", "{}", "--level", "3"], {"MLIR_NEEDED": "a b"})
    assert subprocess.run([report.bundle / "run.sh"], env={"PATH": os.defpath}, capture_output=True).returncode == 1
    assert shrink(tmp_path, command, keep_command=True).command[1:] == command[1:]


def test_a_hang_is_shrunk_as_one(tmp_path):
    numbers(tmp_path / "in.txt", 4)
    report = shrink(
        tmp_path, [script(tmp_path / "cc.sh", f"if {needing('line2')}; then sleep 60; fi"), "{}"], timeout=1
    )
    assert (result(report), report.signature.kind) == (["line2"], "hang")


def test_match_replaces_the_signature(tmp_path):
    report = shrink(tmp_path, ["cat", "{}"], match=r"^line1\d5$")
    assert report.signature.kind == "custom" and len(result(report)) == 1


def test_a_cvise_test_sees_the_input_under_its_own_name(tmp_path):
    report = shrink(tmp_path, None, test=script(tmp_path / "test.sh", "grep -qx line42 in.txt"))
    assert result(report) == ["line42"]
    assert subprocess.run([report.bundle / "run.sh"], capture_output=True).returncode == 1


def test_a_closure_that_segfaults_is_a_verdict(tmp_path):
    wanted = "line33\n"

    def oracle(path):
        import ctypes

        if wanted in path.read_text():
            ctypes.string_at(0)

    report = shrink(tmp_path, None, oracle=oracle)
    assert result(report) == ["line33"] and report.signature.summary.startswith("SIGSEGV") and report.signature.frames


def test_a_lambda_that_returns_true(tmp_path):
    assert result(shrink(tmp_path, None, oracle=lambda path: "line34" in path.read_text().split())) == ["line34"]


def test_bracket_groups_and_tokens(tmp_path):
    (tmp_path / "in.txt").write_text("int f() {\n  a(b, c);\n  while (x) {\n    y = bad(1, 2) + z;\n  }\n}\n")
    balanced = '[ "$(tr -cd "({" <"$1" | wc -c)" = "$(tr -cd ")}" <"$1" | wc -c)" ]'
    tool = script(tmp_path / "cc.sh", f"if grep -q 'bad(' \"$1\" && {balanced}; then {crashing()}; fi")
    assert "".join(result(shrink(tmp_path, [tool, "{}"]))) in ("bad()", "bad(}")


def test_a_fault_in_one_pass_costs_that_pass_alone(tmp_path, monkeypatch):
    broken = Pass("broken", lambda case, session: [1], lambda case, edits, session: 1 / 0)
    monkeypatch.setattr(text, "PASSES", (broken, *text.PASSES))
    report = shrink(tmp_path, [compiler(tmp_path, "line7"), "{}"])
    assert result(report) == ["line7"]
    assert "'broken'" in report.notes[0] and "ZeroDivisionError" in report.notes[0]


def test_a_spent_budget_leaves_a_verified_result_to_go_on_from(tmp_path, cli):
    tool = compiler(tmp_path, "line7", "line150", before="sleep 0.05")
    done = cli(
        "shrink", numbers(tmp_path / "in.txt"), "--budget", "0.6", "-j1", "--json", "--", tool, "{}", cwd=tmp_path
    )
    first = json.loads(done.stdout)
    assert (done.returncode, first["status"]) == (0, "budget")
    report = reducer.shrink(tmp_path / "in.reduced")
    assert (result(report), report.status, report.before.lines) == (["line7", "line150"], "minimal", 200)
    assert reducer.shrink(report.bundle).calls - report.calls <= 5


def test_shortcuts_are_given_up_when_a_cold_run_disagrees(tmp_path):
    quick = f'[ -n "$LLVM_DISABLE_SYMBOLIZATION" ] && {needing("line7")}'
    tool = script(tmp_path / "cc.sh", f"if {quick} || {{ {needing('line7', 'line9')}; }}; then {crashing()}; fi")
    assert result(shrink(tmp_path, [tool, "{}"])) == ["line7", "line9"]


def test_candidates_must_pass_on_the_good_toolchain(tmp_path):
    driver = tmp_path / "driver.py"
    driver.write_text(
        "import os, sys\nlines = open(sys.argv[1]).read().split()\n"
        "if 'line7' in lines and not ('GOOD' in os.environ and 'line9' in lines):\n    raise ValueError('it broke here')\n"
    )
    good = script(tmp_path / "good", f'GOOD=1 exec {sys.executable} "$@"')
    assert result(shrink(tmp_path, [sys.executable, driver, "{}"], good_python=good)) == ["line7", "line9"]


def test_the_good_toolchain_is_judged_by_the_criterion(tmp_path):
    (tmp_path / "say.py").write_text("import sys; print(open(sys.argv[1]).read())")
    with pytest.raises(reducer.ReducerError, match="fails on the good toolchain too"):
        shrink(tmp_path, [sys.executable, tmp_path / "say.py", "{}"], match="line7", good_python=sys.executable)


def test_a_false_last_gain_costs_no_earlier_one(tmp_path):
    """Without line9 it fails only in a quick run. Going back to the start would run the upper half of the lines again."""
    (tmp_path / "log").mkdir()
    quick = '[ -n "$LLVM_DISABLE_SYMBOLIZATION" ]'
    body = f'{quick} || wc -l <"$1" >>{tmp_path}/log/cold\n{needing("line7")} && {{ {quick} || {needing("line9")}; }}'
    report = shrink(
        tmp_path, [script(tmp_path / "cc.sh", f"{body} || exit 0; {crashing()}"), "{}"], writable=[tmp_path / "log"]
    )
    assert result(report) == ["line7", "line9"]
    assert max(map(int, (tmp_path / "log/cold").read_text().split())) < 100


def test_another_toolchain_is_asked_again(tmp_path):
    driver = tmp_path / "driver.py"
    needs = "{'line7', os.environ.get('ALSO', 'line9')}"
    driver.write_text(
        f"import os, sys\nif {needs} <= set(open(sys.argv[1]).read().split()): raise ValueError('it broke here')"
    )
    report = shrink(tmp_path, [sys.executable, driver, "{}"])
    assert result(report) == ["line7", "line9"]
    other = script(tmp_path / "other", f'ALSO=line7 exec {sys.executable} "$@"')
    assert result(reducer.shrink(report.bundle, python=other)) == ["line7"]


@pytest.mark.parametrize("flag", [{"match": "x"}, {"target": "cuda:90"}, {"settings": {"a": "1"}}, {"oracle": "mlir"}])
def test_a_flag_that_a_bundle_cannot_honour_is_refused(tmp_path, flag):
    report = shrink(tmp_path, [compiler(tmp_path, "line7"), "{}"])
    with pytest.raises(reducer.ReducerError, match="cannot apply"):
        reducer.shrink(report.bundle, **flag)
