"""The engine alone, on seeded predicates over sets of lines. Most of them are not monotone."""

import random
import time
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from reducer.strategies.text import LINES, Text

from reducer.contracts import Case, Command, Pass, Run
from reducer.search.engine import Engine
from reducer.search.history import Accepted, History
from reducer.search.ranking import Ranking
from reducer.verdicts.target import Outcome
from reducer.verdicts.tasks import Tasks, result_of


def search(count, fails, width, threads=None, step=LINES, endless=None):
    """The lines that are left, and each set of lines whose run came to its end. Without threads, runs end at once."""
    runs, outcomes = [], {}
    start = Case(Text("".join(f"{n}\n" for n in range(count)), ".txt"), Command(()))
    session = SimpleNamespace(best=start, faults={}, seconds_left=lambda: 1, at_work=lambda name: None)
    session.accept = lambda name, case, outcome: setattr(session, "best", case)
    session.admits = lambda case, outcome: outcome.interesting

    async def judge(case, name):
        lines = frozenset(map(int, case.program.text.split()))
        if threads:
            await result_of(Future() if lines == endless else threads.submit(time.sleep, 0))
        runs.append(lines)
        outcomes[case.digest] = Outcome("same" if fails(lines) else "passes", run=Run(1, "", 2.0 if endless else 0.0))
        return outcomes[case.digest]

    judging = SimpleNamespace(judge=judge, ask_again=lambda: False, known=lambda case: outcomes.get(case.digest))
    judging.calls = SimpleNamespace(tasks=Tasks(), workers=width)
    assert Engine(session, judging).run([step])
    return frozenset(map(int, session.best.program.text.split())), runs


def predicate(seed, count):
    """Some lines are needed, some need others as a use needs its definition, and some sets fail by chance."""
    rng = random.Random(seed)
    needed = set(rng.sample(range(count), rng.randint(1, 4)))
    uses = [rng.sample(range(count), 2) for _ in range(rng.randint(0, count))]

    def fails(lines):
        lucky = len(lines) == count or random.Random(f"{seed} {sorted(lines)}").random() > 0.15
        return needed <= lines and lucky and all(used in lines for user, used in uses if user in lines)

    return fails


@pytest.mark.parametrize("width", [1, 2, 5, 16])
@pytest.mark.parametrize("seed", range(25))
def test_the_result_is_1_minimal_and_nothing_runs_twice(seed, width):
    fails = predicate(seed, 40)
    with ThreadPoolExecutor(2 * width) as threads:
        result, runs = search(40, fails, width, threads)
    assert fails(result) and not [line for line in result if fails(result - {line})]
    assert len(runs) == len(set(runs))


@pytest.mark.parametrize("seed", range(10))
def test_one_worker_is_deterministic(seed):
    with ThreadPoolExecutor(4) as threads:
        assert search(40, predicate(seed, 40), 1, threads) == search(40, predicate(seed, 40), 1)


@pytest.mark.parametrize("needed", [5, 35])
def test_a_slow_run_is_not_awaited_once_the_other_half_has_failed(needed):
    other_half = frozenset(range(20) if needed >= 20 else range(20, 40))
    with ThreadPoolExecutor(8) as threads:
        assert search(40, lambda lines: needed in lines, 3, threads, endless=other_half)[0] == {needed}


def test_no_guess_is_built_while_an_answer_waits():
    def candidates_built(width):
        built = []
        step = Pass("lines", LINES.edits, lambda *arguments: built.append(1) or LINES.apply(*arguments))
        assert search(200, lambda lines: 77 in lines, width, step=step)[0] == {77}
        return len(built)

    assert candidates_built(16) == candidates_built(1)


@pytest.mark.parametrize("length", [1, 2, 3, 10, 33])
def test_the_history_goes_back_to_the_latest_case_that_holds(length):
    cases = [Case(Text("x" * (50 - n), ".txt"), Command(())) for n in range(length)]
    for last_true in range(max(length - 1, 1)):
        history = History(Accepted(cases[0], None))
        for case in cases[1:]:
            history.add(Accepted(case, None))
        history.go_back(set(cases[: last_true + 1]).__contains__)
        assert history.last.case is cases[last_true]


def test_passes_keep_their_order_until_runs_show_which_pay():
    ranking = Ranking([Pass(name, LINES.edits, LINES.apply) for name in "abc"])
    assert [step.name for step in ranking.order()] == ["a", "b", "c"]
    for _ in range(5):
        ranking.record("a", 100, 100)
    ranking.record("c", 100, 50)
    assert [step.name for step in ranking.order()] == ["c", "b", "a"]
