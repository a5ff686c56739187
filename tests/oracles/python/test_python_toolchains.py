"""A small real crash of torch.compile, from the script to one op."""

from support.scripts import shrink

EMPTY_SCAN = """import torch

def step(x, history):
    return x.relu().sum() + history.cummin(1).values.sum()

torch.compile(step)(torch.ones(3), torch.ones(0))
"""


def test_an_inductor_failure_ends_as_one_op_that_passes_in_eager_mode(tmp_path, toolchain):
    report, text = shrink(tmp_path, EMPTY_SCAN, toolchain("torch-2.13"))
    assert text == "import torch\n\ntorch.compile(lambda history: history.cummin(1))(torch.randn(0))\n"
    assert report.input_valid is True
