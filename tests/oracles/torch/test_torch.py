"""Real bugs of torch. None of them needs the C++ compiler, which would take most of a test's time."""

import subprocess

import pytest
from reducer.oracles.torch.oracle import TorchOracle

import reducer
from reducer.cli.summary import summary

EXPORTS_EMPTY_SCAN = """import sys, torch

class Net(torch.nn.Module):
    def forward(self, x, history):
        return x.relu().sum() + history.cummin(1).values.sum()

torch.export.save(torch.export.export(Net(), (torch.ones(3), torch.ones(0))), sys.argv[1])
"""
# Functionalisation zeroes the elements that the windows leave out. The script has no check of its own.
WRONG_WINDOWS = """import torch

def damp(signal, gain):
    level = (gain.sigmoid() * 2).clamp(0.1, 1.5).mean()
    signal.unfold(0, 2, 3).mul_(level)
    return signal.cumsum(0), level

print(torch.compile(damp, backend="aot_eager")(torch.linspace(1, 2, 12), torch.randn(5)))
"""
# A module that is put in place behind Dynamo's back is missed by its guards, so no graph is wrong.
STALE_GUARD = """import torch

model = torch.nn.ModuleDict({"step": torch.nn.Tanh()})
run = lambda x: model.step(x * 3)
fast, x = torch.compile(run, backend="aot_eager"), torch.ones(2)
fast(x)
object.__setattr__(model, "step", torch.nn.Sigmoid())
assert torch.allclose(fast(x), run(x))
"""
# The branch is on a number that a caller further out took from a tensor, and both are inside a decorator.
LIBRARY = """def gated(function):
    def scale(x, is_large):
        if is_large:
            x = x / 2
        return function(x)

    def gate(x):
        return scale(x.relu(), (x.max() > 9).item())

    return gate

layer = gated(lambda x: x.exp())
"""
USES_LIBRARY = "import torch, gates\nprint(torch.compile(gates.layer, fullgraph=True)(torch.ones(3)))\n"
OVERLAP = """import torch

def windows(x):
    return (x + x).unfold(0, 4, 2).abs_()

print("unrelated")
torch.compile(windows, backend="aot_eager")(torch.ones(7))
"""
# Some of the weights that a recording makes up are negative, which only eager mode refuses.
WEIGHTS = """import torch

def spread(x, weights):
    return torch.cov(x.exp(), aweights=weights)

torch.compile(spread, backend="eager", dynamic=True)(torch.ones(40), torch.linspace(1, 2, 40))
"""


def shrink(path, python, **options):
    report = reducer.shrink(path, python=python, output=path.parent / "bundle", jobs=1, **options)
    assert report.status == "minimal"
    assert not [note for note in report.notes if "fault of reducer" in note or "cold run" in note or "hook" in note]
    return report, (report.bundle / report.repro).read_text()


def test_an_exported_program_ends_as_one_op_and_its_lowering_is_named(tmp_path, python):
    subprocess.run([python, "-c", EXPORTS_EMPTY_SCAN, tmp_path / "net.pt2"], check=True)
    report, text = shrink(tmp_path / "net.pt2", python)
    assert "cummin" in text and "relu" not in text and report.after.lines == 3
    assert report.input_valid is True and not report.drivers
    assert (
        "lowerings, and fails once that reaches the step cummin" in reducer.bisect(report.bundle, passes=True).sentence
    )


def test_a_script_that_passes_is_compared_and_ends_with_a_check_of_its_own(tmp_path, python):
    (tmp_path / "input.py").write_text(WRONG_WINDOWS)
    report, text = shrink(tmp_path / "input.py", python)
    assert report.signature.kind == "mismatch" and not report.drivers
    assert "unfold" in text and "assert_close" in text and "sigmoid" not in text and "cumsum" not in text
    assert "input.py:5: signal.unfold(0, 2, 3).mul_(level)" in summary(report)
    assert "unfold" in report.title and "PyTorch version: " in (report.bundle / "issue.md").read_text()


def test_a_fault_between_graphs_keeps_its_cause_and_every_edit_is_allowed(tmp_path, python):
    (tmp_path / "input.py").write_text(STALE_GUARD)
    report, text = shrink(tmp_path / "input.py", python)
    assert report.signature.kind == "mismatch" and "__setattr__" in text and "* 3" not in text


def test_a_function_in_which_dynamo_stops_is_lifted_with_the_number_that_it_did_not_know(tmp_path, python, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/gates.py").write_text(LIBRARY)
    (tmp_path / "input.py").write_text(USES_LIBRARY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=":")
    report, text = shrink(tmp_path / "input.py", python)
    assert "item()" in text and "gates" not in text and report.after.lines == 3


def test_a_missing_cxx_compiler_is_no_bug(tmp_path, python, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-c++")
    (tmp_path / "input.py").write_text("import torch\ntorch.compile(torch.sin)(torch.ones(3))\n")
    with pytest.raises(reducer.ReducerError, match=r"trivial program.*C\+\+ compiler"):
        shrink(tmp_path / "input.py", python)


def test_a_hook_that_does_not_fit_gives_a_note_and_a_true_result(tmp_path, python, monkeypatch):
    gone = "del torch._inductor.codecache._precompile_header"
    monkeypatch.setattr(TorchOracle, "warm_up", (*TorchOracle.warm_up, gone))
    (tmp_path / "input.py").write_text(OVERLAP)
    report = reducer.shrink(tmp_path / "input.py", python=python, output=tmp_path / "bundle", jobs=1)
    text = (report.bundle / report.repro).read_text()
    assert report.status == "minimal" and "unfold" in text and "unrelated" not in text
    assert len([note for note in report.notes if "do not fit this release" in note]) == 1


def test_a_recording_that_eager_mode_refuses_does_not_take_the_inputs_place(tmp_path, python):
    (tmp_path / "train.py").write_text(WEIGHTS)
    report, text = shrink(tmp_path / "train.py", python)
    assert report.signature.summary.startswith("cov fails on fake tensors: Cannot call numel()")
    assert report.input_valid is True and not report.user_fault and "exp" not in text
