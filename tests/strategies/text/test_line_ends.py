import pytest
from support.standins import crashing, script

import reducer


@pytest.mark.parametrize(("pattern", "result"), [("two.$", b"two\r\n"), ("two", b"two")])
def test_crlf_stays_only_where_the_failure_needs_it(tmp_path, pattern, result):
    (tmp_path / "in.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    tool = script(tmp_path / "cc.sh", f"if grep -q '{pattern}' \"$1\"; then {crashing()}; fi")
    report = reducer.shrink(tmp_path / "in.txt", [tool, "{}"], output=tmp_path / "out")
    assert (report.bundle / "repro.txt").read_bytes().rstrip(b"\n") == result.rstrip(b"\n")
