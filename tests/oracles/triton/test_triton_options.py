"""The options of a kernel, on their way to the compiler of its IR."""

from types import SimpleNamespace

from reducer.oracles.triton.ir import TritonIrOracle

from reducer.contracts import Options, Request


def test_a_switch_is_passed_as_a_number(tmp_path):
    settings = {"enable_fp_fusion": "False", "kpack": "2"}
    oracle = TritonIrOracle(Request(tmp_path / "k.ttir", (), "", Options(target="hip:gfx942", settings=settings)), None)
    command = oracle.command(SimpleNamespace(name="k.ttir", listing=lambda: ("", "mlir")))
    assert command.words[-2:] == ("enable_fp_fusion=0", "kpack=2") and set(settings) <= set(oracle.settings)
