"""What the sandbox assumes of bubblewrap."""

import pytest
from support.standins import script

from reducer.contracts import ReducerError
from reducer.sandbox import isolation


def test_a_writable_link_is_bound_at_its_target(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    words = isolation.isolated(["true"], "bubblewrap", tmp_path, [str(tmp_path / "link")])
    assert str(tmp_path / "link") not in words and words.count(str(tmp_path.resolve() / "real")) == 2


def test_a_bubblewrap_that_refuses_the_separator_is_not_chosen(tmp_path, monkeypatch):
    script(tmp_path / "bwrap", 'for word; do [ "$word" != -- ] || exit 1; done')
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ReducerError, match="does not work"):
        isolation.choose.__wrapped__("bubblewrap")
