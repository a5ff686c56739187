import numpy as np
import pytest

from oracles.common.drivers import comparer

NAN, INF = np.nan, np.inf


def kind(actual, expected, noisy=None, dtype="float32", **how):
    actual, expected = np.array(actual, dtype), np.array(expected, dtype)
    with np.errstate(all="ignore"):
        return comparer.compare(actual, expected, [(expected, np.array(noisy, dtype))] if noisy else [], **how).kind


@pytest.mark.parametrize(
    ("actual", "expected", "noisy", "verdict"),
    [
        ([1.0], [1.00001], None, "agree"),
        ([NAN, INF], [NAN, INF], None, "agree"),
        ([3], [2], [2.001], "values"),
        ([2.1], [2], [2.05], "agree"),
        ([3], [2], [3.5], "unknown"),
        ([3], [2], [INF], "unknown"),
        ([3, 1], [2, 1], [NAN, 1], "unknown"),
        ([3, 5], [2, 1], [NAN, 1], "values"),
        ([1], [NAN], None, "finiteness"),
        ([], [], None, "unknown"),
        ([], [1], None, "emptiness"),
        ([[1]], [1], None, "shape"),
        (2, 3, None, "values"),
    ],
)
def test_agreement_needs_evidence(actual, expected, noisy, verdict):
    assert kind(actual, expected, noisy) == verdict


def test_a_reference_that_may_overflow_proves_nothing():
    assert kind([1], [INF], overflows=True) == "unknown"


def test_the_tolerance_goes_by_the_size_of_the_values():
    assert kind([2e-9, 1e-9], [1e-9, 1e-9]) == "values"
    assert kind([1.002], [1], dtype="float16") == "agree"


def test_large_integers_and_strings_are_exact():
    assert kind([2**60 + 1], [2**60], dtype="int64") == "values"
    assert (kind(["a"], ["b"], dtype="O"), kind(["a"], ["a"], dtype="O")) == ("values", "agree")


def test_noise_that_flips_one_element_excuses_another_but_not_many():
    steps = [1.0] * 99
    assert kind([2, *steps], [1, *steps], [*steps, 2]) == "unknown"
    assert kind([2] * 9 + steps[8:], [1, *steps], [*steps, 2]) == "values"


def test_noise_is_measured_only_while_something_differs():
    one, two = {"y": np.float32([1])}, {"y": np.float32([1.1])}
    noises = iter([[(one, two)], "never drawn"])
    assert comparer.compare_all(two, one, noises) == {"y": comparer.AGREE}
    assert next(noises) == "never drawn"
    assert comparer.compare_all({}, one)["y"].kind == "absence"


def test_distance_ignores_shapes():
    assert comparer.distance(np.ones((2, 2)) * 1.01, np.ones(4)) == pytest.approx(0.01)
    assert comparer.distance([3.0, 4.5], [3.0, 4.0]) == pytest.approx(0.1)
