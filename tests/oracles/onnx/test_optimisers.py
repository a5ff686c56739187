from hypothesis import given
from hypothesis import strategies as st
from reducer.oracles.onnxruntime.optimisers import blamed, find_cures

NAMES = list("abcdefghij")


@given(st.sets(st.sampled_from(NAMES), min_size=1, max_size=3))
def test_a_cure_holds_only_the_optimisers_that_must_be_off(guilty):
    assert find_cures(NAMES, guilty.issubset) == [tuple(sorted(guilty))]


def test_of_two_optimisers_that_each_cure_it_none_is_called_at_fault():
    cures = find_cures(NAMES, lambda off: "c" in off or "h" in off)
    assert cures == [("c",), ("h",)]
    assert "c and h together" in blamed(cures)[1] and "at fault" not in blamed(cures)[1]


def test_no_cure():
    assert find_cures(NAMES, lambda names: False) == []
