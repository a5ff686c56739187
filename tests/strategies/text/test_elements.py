import json

from hypothesis import given, settings
from hypothesis import strategies as st
from reducer.strategies.text.passes.elements import elements
from reducer.strategies.text.splicing import spliced

VALUES = st.recursive(st.integers() | st.text('a,"[]{}\\'), lambda inner: st.lists(inner, max_size=3), max_leaves=5)


@settings(max_examples=25)
@given(st.lists(VALUES, min_size=1, max_size=4))
def test_dropping_elements_of_a_long_line_leaves_json(values):
    text = json.dumps({"rows": values * 1000})
    spans = list(elements(text))
    assert 100 < len(spans) < 1100
    for span in (spans[0], spans[len(spans) // 2], spans[-1]):
        assert len(json.loads(spliced(text, [span]))["rows"]) < 1000 * len(values)
