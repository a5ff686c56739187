"""What every driver stands on: records that come back typed, and a program run as Python runs it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

from reducer.oracles.common import drivers
from reducer.oracles.common.drivers.runtime import Record

from reducer.contracts.jobs import RECORDS


@dataclass(frozen=True)
class Size(Record):
    sides: tuple[int, ...]


@dataclass(frozen=True)
class SeenTensor(Record):
    size: Size
    notes: dict[str, tuple[str, ...]]


def test_a_record_comes_back_equal(tmp_path, monkeypatch):
    monkeypatch.setenv(RECORDS, str(tmp_path / "records"))
    seen = SeenTensor(Size((2, 3)), {"kind": ("dense",)})
    seen.tell()
    Size(()).tell()
    records = [json.loads(line) for line in (tmp_path / "records").read_text().splitlines()]
    assert [record["kind"] for record in records] == ["seen tensor", "size"]
    assert SeenTensor.all_in(records) == [seen]
    assert Size.last_in(records) == Size(())


def test_a_program_runs_as_under_python(tmp_path):
    (tmp_path / "reducer_runtime.py").write_bytes(drivers.files("common/runtime.py")["runtime.py"])
    (tmp_path / "start.py").write_text("import sys, reducer_runtime\nreducer_runtime.run_program(sys.argv[1:])")
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text("import sys\nprint(__name__, __file__, sys.argv, sys.path[0])")
    for words in (["app/main.py", "a b"], ["-m", "app.main", "-x"]):
        plain, driven = (
            subprocess.check_output([sys.executable, *first, *words], cwd=tmp_path, env=os.environ)
            for first in ([], ["start.py"])
        )
        assert driven == plain
