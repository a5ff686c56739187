"""The recorder, with a stand-in for a compiler, in jobs that are watched as `reducer run` watches them."""

import os
import subprocess
import sys

import pytest
from reducer.oracles.common import hooks

from reducer.contracts.recording import SITE, SPOOL, recordings
from reducer.recording.spool import read

COMPILER = """import os

def build(size):
    if size == 3:
        raise ValueError("no tile of three")
    if size == 4:
        os.abort()

def tune(*sizes):
    for size in sizes:
        try:
            build(size)
        except ValueError:
            pass
"""
HOOKS = b"""import tiles
from .recorder import Call, Program, Toolchain
from .runtime import wrap

TILES = Toolchain("tiles", ("TILES_",))

def build(inner, size):
    with Call(TILES, lambda error: [Program(f"tiles.build({12 // size and size})")]) as call:
        call.begin()
        return inner(size)

def tune(inner, *sizes):
    with Call(TILES):
        return inner(*sizes)

def install():
    wrap(tiles, "build", build)
    wrap(tiles, "tune", tune)
"""


@pytest.fixture
def watch(tmp_path):
    """Runs a job, and gives how it ended and the last line of each recorded program."""
    files = {
        **hooks.files("tiles", "common/recorder"),
        "reducer_probe/on_import/tiles": b"common.drivers.tiles",
        "reducer_probe/common/drivers/tiles.py": HOOKS,
        "own/tiles.py": COMPILER.encode(),
        "own/sitecustomize.py": b"import builtins\nbuiltins.MARK = 'own'\n",
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)

    def run(code, spool=tmp_path / "spool"):
        env = {**os.environ, "PYTHONPATH": f"{tmp_path / SITE}:{tmp_path / 'own'}", SPOOL: str(spool)}
        env |= {"TILES_MODE": "wide", "TILES_HOME": "/home/someone"}
        done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        found = recordings({str(path): path.read_bytes() for path in tmp_path.rglob("spool/**/*") if path.is_file()})
        assert all(each.programs[0].env == {"TILES_MODE": "wide"} for each in found)
        return done, [each.programs[0].data.decode().splitlines()[-1] for each in found]

    return run


def test_a_job_that_imports_no_toolchain_loads_no_hook_and_keeps_its_own_sitecustomize(watch):
    done, found = watch("import sys; print(MARK, [name for name in sys.modules if name.endswith('recorder')])")
    assert (done.stdout, done.stderr, found) == ("own []\n", "", [])


def test_a_failure_in_a_thread_is_recorded_and_its_traceback_shows_no_hook(watch):
    done, found = watch(
        "import threading, tiles; tiles.build(2); threading.Thread(target=tiles.build, args=[3]).start()"
    )
    assert found == ["tiles.build(3)"] and done.returncode == 0
    assert "no tile of three" in done.stderr and "reducer_probe" not in done.stderr


def test_a_forked_worker_that_dies_by_a_signal_leaves_its_call(watch):
    _, found = watch("import os, tiles; tiles.build(1); os.wait() if os.fork() else tiles.build(4); tiles.build(2)")
    assert found == ["tiles.build(4)"]


def test_the_call_that_a_process_dies_in_comes_before_the_failures_that_it_caught(watch, tmp_path):
    _, found = watch(
        "import tiles\nfor size in [3] * 9 + [4]:\n    try: tiles.build(size)\n    except ValueError: pass"
    )
    assert found == ["tiles.build(4)", "tiles.build(3)"]
    assert [each.raised for each in read(tmp_path / "spool")] == ["", "ValueError"]
    assert [each.is_survived for each in read(tmp_path / "spool", has_ended=False)] == [False]


def test_what_the_toolchain_itself_rejects_is_no_failure(watch):
    assert watch("import tiles; tiles.tune(3, 2)")[1] == []


def test_a_fault_of_a_hook_or_of_the_disk_is_not_the_jobs(watch):
    for done, found in (watch("import tiles; tiles.build(0)"), watch("import tiles; tiles.build(2)", "/dev/null/a")):
        assert (done.returncode, done.stderr, found) == (0, "", [])


def test_a_server_that_fails_on_each_request_fills_no_disk(watch, tmp_path):
    _, found = watch("import tiles\nfor _ in range(300):\n    try: tiles.build(3)\n    except ValueError: pass")
    assert found == ["tiles.build(3)"] and len(list(tmp_path.rglob("recording.json"))) < 10
