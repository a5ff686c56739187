"""The command runs as it does in the user's shell, and the bundle then stands on its own."""

import subprocess

import pytest
from support.standins import compiler, crashing, needing, numbers, script

import reducer


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers(tmp_path / "in.txt", 12)


@pytest.mark.parametrize("flag", ["-I include", "-Iinclude", "-I./include", "-I{tmp}/include", "--dir=./include"])
def test_side_files_come_along_are_dropped_and_shrunk_and_stay_unwritten(tmp_path, flag, cli):
    (tmp_path / "include/deep").mkdir(parents=True)
    for name, text in {"deep/rules.def": "keep\nprivate row\n", "unused.def": "x\n"}.items():
        (tmp_path / "include" / name).write_text(text)
    body = f"""folder=$(echo "$2$3" | sed 's/^-I//; s/^--dir=//'); grep -qx keep "$folder/deep/rules.def" || exit 0
        echo x 2>/dev/null >"$folder/written"; {needing("line3")} || exit 0; {crashing()}"""
    script(tmp_path / "cc.sh", body)
    done = cli("shrink", "in.txt", "--", "./cc.sh", "{}", *flag.format(tmp=tmp_path).split())
    assert "include/deep/rules.def" in done.stdout
    assert reducer.Report.read(tmp_path / "in.reduced").data == ["include/deep/rules.def"]
    assert (tmp_path / "in.reduced/include/deep/rules.def").read_text().strip() == "keep"
    assert not (tmp_path / "include/written").exists()
    assert reducer.verify("in.reduced").reproduces


def test_verify_fails_on_a_bundle_that_leans_on_a_file_outside(tmp_path):
    (tmp_path / "rules").write_text("x")
    compiler(tmp_path, "line3", before=f"[ -e {tmp_path}/rules ] || exit 0")
    report = reducer.shrink("in.txt", ["./cc.sh", "{}"])
    assert reducer.check(report.bundle).verdict == "same" and not reducer.verify(report.bundle).reproduces


def test_variables_are_found_by_trial(tmp_path, monkeypatch):
    compiler(tmp_path, "line3", before='[ "$ODD_LEVEL${#ODD_TOKEN}" = "3 x11" ] || exit 0')
    for name, value in {"ODD_LEVEL": "3 x", "ODD_TOKEN": "-madeUp1234", "ODD_OTHER": "1"}.items():
        monkeypatch.setenv(name, value)
    report = reducer.shrink("in.txt", ["./cc.sh", "{}"])
    assert report.env == {"ODD_LEVEL": "3 x"} and any("ODD_TOKEN" in note for note in report.notes)
    assert subprocess.run(["grep", "-rq", "madeUp1234", report.bundle]).returncode == 1


@pytest.mark.parametrize(
    "line", ["./cc.sh /dev/stdin < {}", "cat in.txt | ./cc.sh /dev/stdin", "A=1 ./cc.sh {}", "./cc.sh {}"]
)
def test_a_command_in_one_string(tmp_path, line):
    compiler(tmp_path, "line3")
    report = reducer.shrink("in.txt", [line])
    assert (report.bundle / "repro.txt").read_text().split() == ["line3"]
    assert reducer.verify(report.bundle).reproduces


def test_a_result_fails_alike_when_run_twice_in_one_folder(tmp_path):
    compiler(tmp_path, "line3", before=f"mkdir work || {needing('line8')} || exit 0")
    report = reducer.shrink("in.txt", ["./cc.sh", "{}"])
    assert (report.bundle / "repro.txt").read_text().split() == ["line3", "line8"]


@pytest.mark.parametrize("flag", [{"target": "cuda:90"}, {"inputs": "in.txt"}, {"tolerance": 0.1}])
def test_a_flag_that_nothing_reads_is_an_error(tmp_path, flag):
    with pytest.raises(reducer.ReducerError, match="means nothing"):
        reducer.shrink("in.txt", [compiler(tmp_path, "line3"), "{}"], **flag)
