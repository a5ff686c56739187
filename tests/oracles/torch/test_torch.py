"""Real bugs of torch 2.13. None of them needs the C++ compiler, which would take most of a test's time."""

import subprocess

import reducer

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


def shrink(path, python, **options):
    report = reducer.shrink(path, python=python, output=path.parent / "bundle", jobs=1, **options)
    assert report.status == "minimal"
    assert not [note for note in report.notes if "fault of reducer" in note or "cold run" in note or "hook" in note]
    return report, (report.bundle / report.repro).read_text()


def test_an_exported_program_ends_as_one_op_and_its_lowering_is_named(tmp_path, toolchain):
    python = toolchain("torch-2.13")
    subprocess.run([python, "-c", EXPORTS_EMPTY_SCAN, tmp_path / "net.pt2"], check=True)
    report, text = shrink(tmp_path / "net.pt2", python)
    assert "cummin" in text and "relu" not in text and report.after.lines == 3
    assert report.input_valid is True and not report.drivers
    assert (
        "lowerings, and fails once that reaches the step cummin" in reducer.bisect(report.bundle, passes=True).sentence
    )


def test_a_script_that_passes_is_compared_and_ends_with_a_check_of_its_own(tmp_path, toolchain):
    (tmp_path / "input.py").write_text(WRONG_WINDOWS)
    report, text = shrink(tmp_path / "input.py", toolchain("torch-2.13"))
    assert report.signature.kind == "mismatch" and not report.drivers
    assert "unfold" in text and "assert_close" in text and "sigmoid" not in text and "cumsum" not in text
