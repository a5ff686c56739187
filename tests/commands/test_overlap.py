"""What is done side by side must give what it gives in a row."""

import sys
import threading

import pytest
from reducer.oracles.common.command import CommandOracle
from support.standins import compiler, numbers, offering, script

import reducer
from reducer.contracts import Alternative, Job, Lowered, Warm
from reducer.progress import Progress
from reducer.sandbox.executor import Cancel, Limits
from reducer.sandbox.local import LocalExecutor

NEEDS_ONE_VARIABLE = """import os, sys
if "line3" in open(sys.argv[1]).read():
    int(os.environ.get("ASAN_NEEDED", "0"))
"""


def test_a_job_takes_a_server_that_is_free_and_does_not_wait_for_one_that_starts(tmp_path):
    executor, stall = LocalExecutor(2, Limits(1 << 30)), tmp_path / "stall"
    warm = Warm(f"import os, time\nwhile os.path.exists({str(stall)!r}): time.sleep(0.1)")
    job = Job((sys.executable, "job.py"), {"job.py": b"print('done')"}, warm=warm)
    try:
        executor.run(job, Cancel())
        stall.touch()
        outputs = []
        threads = [threading.Thread(target=lambda: outputs.append(executor.run(job, Cancel()).output)) for _ in "ab"]
        executor.prepare(job)
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(20)
        assert outputs == ["done\n"] * 2
    finally:
        executor.close()


@pytest.mark.parametrize("jobs", [1, 2, 4])
def test_the_result_is_confirmed_with_just_the_variables_that_it_needs(tmp_path, monkeypatch, jobs):
    monkeypatch.setenv("ASAN_NEEDED", "many")
    monkeypatch.setenv("ASAN_SPARE", "1")
    source, tool = numbers(tmp_path / "in.txt", 10), tmp_path / "cc.py"
    tool.write_text(NEEDS_ONE_VARIABLE)
    report = reducer.shrink(source, [sys.executable, tool, "{}"], output=tmp_path / "out", jobs=jobs)
    assert report.status == "minimal" and list(report.env) == ["ASAN_NEEDED"]


def test_a_lower_level_of_a_result_that_was_given_up_is_made_again(tmp_path, monkeypatch):
    def lower(self, case, plan):
        data = f"{case.program.text}spare\n".encode()
        needed = compiler(tmp_path / "low", *case.program.text.split())
        return Lowered("low.txt", data, words=(str(needed), "{}")) if is_top(case) else None

    def is_top(case):
        return case.command.words[0].endswith("top.sh")

    cured = script(tmp_path / "cured.sh", 'grep -qx line9 "$1"')
    control = Alternative("with the cure", lambda case: Job((str(cured), case.program.name), case.files))
    (tmp_path / "low").mkdir()
    top = compiler(tmp_path, "line1").rename(tmp_path / "top.sh")
    monkeypatch.setattr(CommandOracle, "lower", lower)
    offering(monkeypatch, lambda self, first: [control] if is_top(first.case) else [])
    threads = set()

    class Watching(Progress):
        def status(self, doing, size, calls):
            threads.add(threading.current_thread())

    source = numbers(tmp_path / "in.txt", 10)
    report = reducer.shrink(source, [top, "{}"], output=tmp_path / "out", jobs=2, progress=Watching())
    assert [(report.bundle / level / "repro.txt").read_text().split() for level in (".", "ir")] == [
        ["line1", "line9"]
    ] * 2
    assert threads == {threading.current_thread()} and "ir/" in (report.bundle / "issue.md").read_text()
