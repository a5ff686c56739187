"""Accidents of the reducer itself."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from support.standins import compiler, eventually, numbers, processes_marked, script

import reducer


def start(folder, *arguments):
    (folder / "tmp").mkdir(exist_ok=True)
    env = {**os.environ, "TEST_MARK": str(folder), "TMPDIR": str(folder / "tmp")}
    command = [sys.executable, "-m", "reducer", "shrink", *map(str, arguments)]
    hearing = ["env", "--default-signal=INT"] * (signal.getsignal(signal.SIGINT) is signal.SIG_IGN)  # As after `&`.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*hearing, *command], cwd=folder, env=env, text=True, **pipes)


def slow_job(folder, pause=0.05):
    numbers(folder / "in.txt", 2000)
    return "in.txt", "--", compiler(folder, "line7", "line999", "line1500", before=f"sleep {pause}"), "{}"


def assert_sound(folder):
    assert eventually(lambda: not processes_marked(folder) and not os.listdir(folder / "tmp"))
    assert (folder / "in.txt").read_text().count("\n") == 2000
    again = subprocess.run([folder / "in.reduced/run.sh"], capture_output=True, text=True)
    assert again.stdout == "LLVM ERROR: boom\n"


def assert_goes_on(folder):
    report = reducer.shrink(folder / "in.reduced")
    assert (report.bundle / "repro.txt").read_text().split() == ["line7", "line999", "line1500"]
    assert (report.status, report.before.lines) == ("minimal", 2000)


def shrunk_to(folder, lines):
    report = folder / "in.reduced/report.json"
    return lambda: report.exists() and json.loads(report.read_text())["after"]["lines"] <= lines


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_a_usable_bundle(tmp_path, number):
    job = start(tmp_path, *slow_job(tmp_path))
    assert eventually(shrunk_to(tmp_path, 1000))
    job.send_signal(number)
    assert "go on with `reducer shrink in.reduced`" in job.communicate()[1]
    assert job.returncode == 130
    assert reducer.Report.read(tmp_path / "in.reduced").status == "interrupted"
    assert (tmp_path / "in.reduced/issue.md").exists()
    assert_sound(tmp_path)
    assert_goes_on(tmp_path)


def test_kill_9_at_50_seeded_moments(tmp_path):
    rng, arguments = random.Random(0), slow_job(tmp_path, pause=0)
    for moment in range(50):
        job = start(tmp_path, *(arguments if moment % 5 == 0 else ["in.reduced"]))
        while "The failure" not in (line := job.stderr.readline()):
            assert line
        assert eventually(shrunk_to(tmp_path, 2000))
        time.sleep(rng.random() * 0.25)
        job.kill()
        job.communicate()
        assert_sound(tmp_path)
    assert_goes_on(tmp_path)


def test_going_on_repeats_no_finished_run(tmp_path):
    (tmp_path / "log").mkdir()
    numbers(tmp_path / "in.txt", 30)
    every = [f"line{n}" for n in range(30)]
    tool = compiler(tmp_path, *every, before=f'cksum <"$1" >>{tmp_path}/log/runs; sleep 0.02')
    job, runs = start(tmp_path, "in.txt", "-j1", "--writable", "log", "--", tool, "{}"), tmp_path / "log/runs"
    assert eventually(lambda: runs.exists() and len(runs.read_text().splitlines()) > 25)
    job.kill()
    job.communicate()
    finished = set(runs.read_text().splitlines()[5:-2])
    runs.unlink()
    reducer.shrink(tmp_path / "in.reduced", jobs=1)
    assert len(finished) > 15 and not finished & set(runs.read_text().splitlines())


def test_two_runs_on_one_bundle(tmp_path):
    first = start(tmp_path, *slow_job(tmp_path))
    assert eventually(shrunk_to(tmp_path, 2000))
    with pytest.raises(reducer.ReducerError, match="Another reducer is at work"):
        reducer.shrink(tmp_path / "in.reduced")
    first.communicate()
    assert first.returncode == 0
    assert_sound(tmp_path)


def test_a_toolchain_that_vanishes_midway(tmp_path):
    arguments = slow_job(tmp_path)
    job = start(tmp_path, *arguments)
    assert eventually(shrunk_to(tmp_path, 1000))
    (tmp_path / "cc.sh").rename(tmp_path / "away")
    assert "cannot be found any more" in job.communicate()[1] and job.returncode == 2
    (tmp_path / "away").rename(tmp_path / "cc.sh")
    assert_sound(tmp_path)
    assert_goes_on(tmp_path)


def test_a_full_disk_keeps_the_last_result(tmp_path, tool):
    """On a small file system in a namespace of the test's own, which a neighbour fills midway."""
    arguments = " ".join(map(str, slow_job(tmp_path)[1:]))
    body = f"""mkdir small tmp; mount -t tmpfs -o size=1m none small
        TEST_MARK=$PWD TMPDIR=$PWD/tmp {sys.executable} -m reducer shrink in.txt -o small/out {arguments} & job=$!
        until [ -f small/out/report.json ]; do sleep 0.02; done
        while kill -0 $job 2>/dev/null; do cat /dev/zero >>small/full 2>/dev/null; sleep 0.01; done
        wait $job; status=$?; cp -a small/out in.reduced; exit $status"""
    command = [tool("unshare"), "--map-root-user", "--mount", script(tmp_path / "job.sh", body)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "No space left on device" in done.stderr and "Traceback" not in done.stderr
    assert_sound(tmp_path)
    assert_goes_on(tmp_path)
