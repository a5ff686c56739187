"""The stand-in draws from a seeded list, so each trial is the same on every run."""

import random
from concurrent.futures import ThreadPoolExecutor

from support.standins import crashing, needing, script

import reducer


def flaky_compiler(folder, seed):
    """Fails in 30% of runs with both lines, and in 3% with one of them: the rarer failure is the wrong answer."""
    rng, state = random.Random(seed), folder / "state"
    state.mkdir(parents=True)
    (state / "draws").write_text("".join(f"{rng.randrange(100)}\n" for _ in range(5000)))
    (state / "at").write_text("1\n")
    draw = f'read at <{state}/at; echo $((at + 1)) >{state}/at; draw=$(sed -n "${{at}}{{p;q}}" {state}/draws)'
    body = f"{needing('a')} || exit 0; {draw}; limit=3; {needing('d')} && limit=30\n[ $draw -lt $limit ] || exit 0; {crashing()}"
    return script(folder / "cc.sh", body), state


def shrink_flaky(tmp_path, seeds):
    def shrink(seed):
        folder = tmp_path / str(seed)
        tool, state = flaky_compiler(folder, seed)
        (folder / "in.txt").write_text("a\nb\nc\nd\ne\nf\n")
        return reducer.shrink(folder / "in.txt", [tool, "{}"], output=folder / "out", jobs=1, writable=[state])

    with ThreadPoolExecutor(4) as threads:  # Each trial has its own draws, and spends much of its time waiting.
        return list(threads.map(shrink, seeds))


def test_a_flaky_failure_whose_first_run_fails_is_found_out_where_runs_are_not_cheap(tmp_path, monkeypatch):
    monkeypatch.setattr("reducer.thresholds.CHEAP_RUN_SECONDS", 0)
    monkeypatch.setattr("reducer.thresholds.SLOW_RUN_SECONDS", 60)
    # With the first three seeds the confirmation fails too, and with the others one run lets the rarer failure in.
    for report in shrink_flaky(tmp_path, [8, 18, 21, 15, 39]):
        assert (report.bundle / "repro.txt").read_text().split() == ["a", "d"] and 0.1 < report.rate_after < 0.6


def test_a_failure_of_30_percent_shrinks_like_a_steady_one(tmp_path, monkeypatch):
    monkeypatch.setattr("reducer.thresholds.CHEAP_RUN_SECONDS", 60)  # A busy machine must not reorder the draws.
    reports = shrink_flaky(tmp_path, range(20))
    alike = sum((each.bundle / "repro.txt").read_text().split() == ["a", "d"] for each in reports)
    report = reports[-1]
    assert alike >= 19
    assert 0.1 < report.rate_before < 0.6 and 0.1 < report.rate_after < 0.6
    assert "of runs" in (report.bundle / "issue.md").read_text()
    assert [reducer.check(report.bundle).exit_code for _ in range(5)] == [1] * 5


def test_a_bad_pointer_that_sometimes_ends_in_the_allocator_is_one_bug(tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "in.txt").write_text("a\nb\nc\n")
    first = f"mkdir {tmp_path}/log/once 2>/dev/null && echo 'LLVM ERROR: out of memory' && exit 134"
    tool = script(tmp_path / "cc.sh", f"{needing('b')} || exit 0; {first}; kill -SEGV $$")
    report = reducer.shrink(tmp_path / "in.txt", [tool, "{}"], output=tmp_path / "out", writable=[tmp_path / "log"])
    assert (report.status, report.after.lines, report.rate_after) == ("minimal", 1, 1)


def test_a_crash_handler_that_deadlocks_in_a_repeated_run_is_not_waited_for(tmp_path):
    (log := tmp_path / "log").mkdir()
    (tmp_path / "in.txt").write_text("".join(f"{word}\n" for word in "abcdefgh"))
    is_repeat = f'! mkdir {log}/$(cksum <"$1" | tr -d " ") 2>/dev/null'
    deadlock = f"{is_repeat} && mkdir {log}/began 2>/dev/null && sleep 60 && touch {log}/outlasted"
    tool = script(tmp_path / "cc.sh", f"{needing('b')} || exit 0; {deadlock}; {crashing()}")
    report = reducer.shrink(tmp_path / "in.txt", [tool, "{}"], output=tmp_path / "out", jobs=1, writable=[log])
    assert (report.status, report.after.lines) == ("minimal", 1)
    assert (log / "began").exists() and not (log / "outlasted").exists()
