"""What the oracles decide without a toolchain."""

from pathlib import Path

import pytest
from reducer.oracles.common.function import CallableOracle
from reducer.oracles.triton.oracle import TritonOracle
from reducer.strategies.python.script import Script

from reducer.contracts import Options, ReducerError, Request, Run


def asking(*words, **options):
    return Request(Path("/a.py"), words, "python", Options(**options))


@pytest.mark.parametrize(
    "text, claimed",
    [
        ("try: import triton.language as tl\nexcept ImportError: pass\n", True),
        ("from triton \\\n    import jit\n", True),
        ('"""Not ported yet:\nimport triton\n"""\n', False),
    ],
)
def test_the_imports_choose_the_oracle(text, claimed):
    assert bool(TritonOracle.claims(asking(), Script(text))) is claimed


def test_a_target_is_refused_with_flags_of_the_interpreter():
    oracle = TritonOracle(asking("{python}", "-u", "{}", target="cuda:90"), print)
    with pytest.raises(ReducerError, match="starts with `python SCRIPT`"):
        oracle.command(Script("import triton\n"))


def test_a_callable_may_print_as_its_process_ends():
    run = Run(1, "the oracle returns true for this input\n" + "closing\n" * 100, 0)
    assert CallableOracle(asking(), print).read(run, None).kind == "custom"
