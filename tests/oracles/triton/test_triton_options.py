"""The target and the options of a kernel, on their way to the compiler of its IR."""

from types import SimpleNamespace

import pytest
from reducer.oracles.triton.ir import TritonIrOracle

from reducer.contracts import Options, ReducerError, Request


def test_a_switch_is_passed_as_a_number(tmp_path):
    settings = {"enable_fp_fusion": "False", "kpack": "2"}
    oracle = TritonIrOracle(Request(tmp_path / "k.ttir", (), "", Options(target="hip:gfx942", settings=settings)), None)
    command = oracle.command(SimpleNamespace(name="k.ttir", listing=lambda: ("", "mlir")))
    assert command.words[-2:] == ("enable_fp_fusion=0", "kpack=2") and set(settings) <= set(oracle.settings)


@pytest.fixture
def target_for(tmp_path, monkeypatch):
    """The target that is chosen for some IR, on a machine whose first card is an A100 and whose second is an H100."""
    (tmp_path / "nvidia-smi").write_text('#!/bin/sh\n[ "$1" = --id=1 ] && echo 9.0 || echo 8.0\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    def choose(text, visible):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        oracle = TritonIrOracle(Request(tmp_path / "k.ttgir", (), "", Options()), None)
        return oracle.command(SimpleNamespace(name="k.ttgir", listing=lambda: (text, "mlir"))).words[-1]

    return choose


def test_the_irs_own_target_wins_over_the_local_gpu(target_for):
    assert target_for('module attributes {ttg.target = "cuda:100"} {}', "0") == "cuda:100"


def test_the_local_gpu_is_the_first_visible_one(target_for):
    assert (target_for("module {}", "0"), target_for("module {}", "1,0")) == ("cuda:80", "cuda:90")
    with pytest.raises(ReducerError, match="Name the GPU"):
        target_for("module {}", "")
