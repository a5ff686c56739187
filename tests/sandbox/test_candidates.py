"""Accidents of candidates, at each level of isolation, as this user and (where that is root) as an ordinary one."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.standins import compiler, eventually, numbers, processes_marked

import reducer
from reducer.contracts import Job, Warm
from reducer.sandbox import isolation
from reducer.sandbox.executor import Cancel, Limits
from reducer.sandbox.local import LocalExecutor

NOBODY = 65534
ACCIDENTS = {
    "writes": "echo x >$AREA/new",
    "deletes": "rm -f $AREA/precious",
    "connects": "bash -c 'echo hello >/dev/tcp/127.0.0.1/$PORT'",
    "forks": "i=0; while [ $i -lt 3000 ]; do sleep 30 & i=$((i + 1)); done; wait",
    "daemon": "setsid sh -c 'sleep 300 &' </dev/null >/dev/null 2>&1",
    "memory": "head -c 2G /dev/zero | tail",
    "disk": "for i in $(seq 100); do head -c 10M /dev/zero >$TMPDIR/$i; sleep 0.02; done",
    "prints": "yes",
    "stdin": "cat",
    "stubborn": "trap '' TERM; sleep 300",
    "locks": "mkdir -p a/b; touch a/b/c; chmod 0 a/b a",
    "parricide": "kill -9 $PPID",
}
# Stands alone, so that any user's interpreter can run it from a copy of the sandbox.
RUNNER = """
import json, sys
from reducer.contracts import Job
from reducer.sandbox.executor import Cancel, Limits
from reducer.sandbox.local import LocalExecutor
limits = Limits(memory=300 << 20, processes=60, disk=50 << 20, output=50 << 20, isolation=sys.argv[1])
executor, results = LocalExecutor(1, limits), {}
for name, body in json.loads(sys.argv[2]).items():
    run = executor.run(Job(("sh", "-c", body), timeout=1 if name == "stubborn" else 30), Cancel())
    after = executor.run(Job(("sh", "-c", "ls -A . $TMPDIR | wc -w")), Cancel())
    results[name] = [run.accident or ("timeout" if run.timed_out else None), len(run.output), after.output.strip()]
executor.close()
print(json.dumps(results))
"""


def need(level):
    try:
        isolation.choose(level)
    except reducer.ReducerError:
        pytest.skip(f"missing system tool: {level}")


@pytest.fixture
def area():
    """Outside pytest's own folder, which only its owner can enter."""
    import psutil

    folder = Path(tempfile.mkdtemp())
    for package in (reducer, psutil):
        shutil.copytree(Path(package.__file__).parent, folder / "site" / package.__name__)
    for name in ("area", "tmp"):
        (folder / name).mkdir()
        (folder / name).chmod(0o777)
    (folder / "area/precious").write_text("x")
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("user", [None, NOBODY] if os.geteuid() == 0 else [None], ids=str)
@pytest.mark.parametrize("level", isolation.LEVELS)
def test_each_accident_is_contained(area, level, user):
    need(level)
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = {
            "PATH": os.defpath,
            "PYTHONPATH": str(area / "site"),
            "TMPDIR": str(area / "tmp"),
            "TEST_MARK": str(area),
        }
        env |= {"AREA": str(area / "area"), "PORT": str(server.getsockname()[1])}
        command = ["/usr/bin/python3" if user else sys.executable, "-c", RUNNER, level, json.dumps(ACCIDENTS)]
        done = subprocess.run(command, env=env, cwd=area, user=user, group=user, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        server.setblocking(False)
        try:
            connected = bool(server.accept()[0].close() or True)
        except BlockingIOError:
            connected = False
    results = json.loads(done.stdout)
    stopped = {name: result[0] for name, result in results.items() if result[0]}
    expected = {"forks": "processes", "memory": "memory", "disk": "disk", "prints": "output", "stubborn": "timeout"}
    assert stopped.items() >= expected.items() and stopped.keys() <= {*expected, "parricide"}
    assert results["prints"][1] < 8 << 20
    assert {result[2] for result in results.values()} == {"2"}  # the next run works, and finds two empty folders
    assert eventually(lambda: not processes_marked(area))
    assert not os.listdir(area / "tmp")
    if level != "none":
        assert os.listdir(area / "area") == ["precious"] and not connected


@pytest.mark.parametrize("level", isolation.LEVELS)
def test_the_search_goes_on_and_counts_them(tmp_path, level):
    need(level)
    hostile = 'grep -qx line7 "$1" || { [ -s "$1" ] && kill -9 $PPID; [ -s "$1" ] && head -c 2G /dev/zero | tail; }'
    command = [compiler(tmp_path, "line7", before=hostile), "{}"]
    report = reducer.shrink(
        numbers(tmp_path / "in.txt", 8), command, output=tmp_path / "out", memory="200M", sandbox=level
    )
    assert (report.bundle / "repro.txt").read_text() == "line7\n"
    assert sum(report.accidents.values()) > 0


def test_a_fork_server_that_dies_is_replaced_and_its_forks_share_no_state():
    executor = LocalExecutor(1, Limits(memory=1 << 30))
    job = Job(
        (sys.executable, "a.py"), {"a.py": b"import os\nos.n += 1\nprint(os.n)"}, warm=Warm("import os; os.n = 0")
    )
    try:
        assert [executor.run(job, Cancel()).output for _ in range(2)] == ["1\n", "1\n"]
        [worker] = executor._idle
        worker.interrupt()
        worker.process.wait()
        assert executor.run(job, Cancel()).output == "1\n"
    finally:
        executor.close()
