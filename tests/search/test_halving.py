import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducer.contracts import Pace, Signature
from reducer.search.halving import Sweep
from reducer.verdicts.repeats import at_rate, tries_to_see
from reducer.verdicts.target import Target


def sweep_keeping(count, needed, pace=Pace.HALVE):
    sweep, calls = Sweep.over(count, pace), 0
    while not sweep.done:
        calls += 1
        sweep = sweep.after(not any(index in sweep.chunk for index in needed))
    return set(range(count)).difference(*sweep.taken), calls


@given(st.integers(0, 200), st.sets(st.integers(0, 199)), st.sampled_from([Pace.HALVE, Pace.EACH]))
def test_exactly_the_needed_items_stay(count, needed, pace):
    assert sweep_keeping(count, needed, pace)[0] == {index for index in needed if index < count}


@pytest.mark.parametrize(("needles", "mean_calls"), [(1, 28), (3, 72), (10, 215)])
def test_inference_keeps_calls_near_the_bound(needles, mean_calls):
    rng = random.Random(0)
    calls = [sweep_keeping(100_000, rng.sample(range(100_000), needles))[1] for _ in range(10)]
    assert sum(calls) / len(calls) <= mean_calls


def test_alternatives_end_at_the_first_that_holds():
    sweep = Sweep.over(5, Pace.CHOOSE).after(False).after(True)
    assert sweep.done and sweep.taken == (range(1, 2),)


@pytest.mark.parametrize(("rate", "least", "most"), [(0.3, 195, 200), (0.03, 0, 2), (0, 0, 0)])
def test_a_rarer_failure_is_refused(rate, least, most):
    rng = random.Random(1)

    def still_fails():
        hits = runs = 0
        while (answer := at_rate(0.3)(hits, runs)) is None:
            hits, runs = hits + (rng.random() < rate), runs + 1
        return answer

    assert least <= sum(still_fails() for _ in range(200)) <= most


def test_a_steady_failure_takes_one_run():
    assert (
        tries_to_see(Target((Signature("exception", "", ""),), 1)) == 1
        and tries_to_see(Target((Signature("exception", "", ""),), 0.3)) > 10
    )
