import pytest

from reducer.sandbox import machine

V2 = {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": "1000000"}
V1 = {"cpu,cpuacct/cpu.cfs_quota_us": "90000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step\n", V2),
        ("3:cpu,cpuacct:/box\n2:memory:/box\n", {**V1, "memory/box/memory.limit_in_bytes": "1000000"}),
    ],
)
def test_a_cgroup_or_its_parent_limits_the_defaults(tmp_path, monkeypatch, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    assert (machine.cores(), machine.memory()) == (1, 1000000)
