"""The command runs as it does in the user's shell, and the bundle then stands on its own."""

import os
import select
import socket
import subprocess
import sys

import pytest
from support.standins import compiler, crashing, needing, numbers, script

import reducer
from reducer.contracts import Options
from reducer.diagnosis import side_files
from reducer.diagnosis.request import make_request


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
    assert report.env == {"ODD_LEVEL": "3 x", "ODD_TOKEN": "REDACTEDxxx"} and any(
        "ODD_TOKEN" in note for note in report.notes
    )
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


def test_files_are_found_by_what_the_command_opens(tmp_path):
    """No text spells these names, and the folder holds more than the command needs."""
    (tmp_path / "tables").mkdir()
    files = {"w0.bin": "1", "tables/k": "1", "helper_mod.py": "LINE = 'line5'", "notes.txt": "", "out.log": "old"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "tool.py").write_text(
        "import os, sys\nsys.path.insert(0, '')\nhelper = __import__('helper' + '_mod')\nopen('out' + '.log', 'w')\n"
        "assert open('w%d.bin' % 0).read() and os.listdir('tab' + 'les') == ['k']\n"
        "if helper.LINE in open(sys.argv[1]).read(): raise RuntimeError('cannot tile')\n"
    )
    report = reducer.shrink("in.txt", [sys.executable, "tool.py", "{}"])
    assert "cannot tile" in report.signature.summary and sorted(report.data) == ["helper_mod.py", "tables/k", "w0.bin"]
    assert (tmp_path / "out.log").read_text() == "old"


def test_files_are_found_by_name_where_no_run_can_be_watched(tmp_path):
    (tmp_path / "inc").mkdir()
    for name, text in {"x.npy": "", "inc/a": "include b.td", "b.td": "import util", "util.py": "", "spare": ""}.items():
        (tmp_path / name).write_text(text)
    request = make_request("in.txt", ["cat", "{}"], Options())
    found = side_files.gather(["--input=2xf32=@x.npy", "-Iinc"], (), [tmp_path], request)
    assert sorted(found) == ["b.td", "inc/a", "util.py", "x.npy"]


@pytest.mark.parametrize("level", ["bubblewrap", "landlock"])
@pytest.mark.parametrize(
    ("step", "advice"),
    [
        ("mkdir -p {0}/a/b && echo 1 >{0}/a/b/t && mv {0}/a/b/t {0}/a/k && test -s {0}/a/k", "--writable {0}\\."),
        ("grep -q 1 ../outside/table", "{0}/table .* absolute path"),
        ("bash -c ': >/dev/tcp/127.0.0.1/{1}'", "port {1}"),
    ],
)
def test_a_failure_that_the_sandbox_causes_is_no_bug(tmp_path, monkeypatch, level, step, advice):
    (outside := tmp_path / "outside").mkdir()
    (outside / "table").write_text("1")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    with socket.create_server(("127.0.0.1", 0)) as server:
        step, advice = (each.format(outside, server.getsockname()[1]) for each in (step, advice))
        quiet = script(tmp_path / "cc.sh", f"{needing('line3')} || exit 0\n({step}) 2>/dev/null || {{ {crashing()}; }}")
        with pytest.raises(reducer.ReducerError, match=f"no bug.*{advice}"):
            reducer.shrink(numbers(tmp_path / "work/in.txt", 4), [quiet, "{}"], sandbox=level)
        assert not select.select([server], [], [], 0)[0]
    assert os.listdir(outside) == ["table"]


def test_a_refusal_that_the_tool_gets_over_hides_no_bug(tmp_path):
    tool = compiler(tmp_path, "line3", before=f"touch {tmp_path}/cache 2>/dev/null")
    assert reducer.shrink("in.txt", [tool, "{}"]).after.lines == 1 and not (tmp_path / "cache").exists()


@pytest.mark.parametrize("line", ["./build/cc.sh {}", "cat {} | ./build/cc.sh /dev/stdin"])
def test_check_runs_the_compiler_as_it_has_since_been_rebuilt(tmp_path, line):
    (tmp_path / "build").mkdir()
    tool = compiler(tmp_path / "build", "line3")
    report = reducer.shrink("in.txt", line)
    assert reducer.check(report.bundle).verdict == "same"
    script(tool, "exit 0")
    assert reducer.check(report.bundle).verdict == "passes"


def test_a_script_is_packed_even_when_the_budget_is_spent(tmp_path):
    numbers(tmp_path / "in.txt", 4000)
    tool = script(tmp_path / "cc.sh", f'sleep 0.3; [ "$(wc -l <"$1")" -gt 2000 ] || exit 0; {crashing()}')
    report = reducer.shrink("in.txt", [tool, "{}"], budget=3, jobs=1)
    assert (report.status, report.command) == ("budget", ["./cc.sh", "{}"])
