from hypothesis import given
from hypothesis import strategies as st
from reducer.oracles.onnxruntime.optimisers import find_cure

NAMES = list("abcdefghij")


@given(st.sets(st.sampled_from(NAMES), min_size=1, max_size=3))
def test_a_cure_holds_only_the_optimisers_that_must_be_off(guilty):
    assert find_cure(NAMES, guilty.issubset).names == tuple(sorted(guilty))


def test_no_cure():
    assert find_cure(NAMES, lambda names: False) is None
