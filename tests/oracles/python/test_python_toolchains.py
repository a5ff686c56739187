"""Small real crashes of Triton, CuTe DSL and torch.compile."""

import re
import subprocess

import pytest
from reducer.oracles.common import gpu

import reducer
from reducer.contracts import ReducerError

SMALL_BOX = """import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

@triton.jit
def gather(descriptor, out, ROWS: tl.constexpr):
    tile = tl._experimental_descriptor_load(descriptor, [tl.program_id(0), 0], [ROWS, 64], tl.float16)
    tl.store(out + tl.arange(0, ROWS), tl.sum(tile, axis=1))

for rows in (8, 4):
    source = ASTSource(gather, {"descriptor": "*i8", "out": "*fp16"}, {"ROWS": rows})
    triton.compile(source, target=GPUTarget("cuda", 90, 32))
"""
RAGGED_RANGE = """import torch, triton, triton.language as tl

@triton.autotune([triton.Config({"N": 32}), triton.Config({"N": 48})], key=[])
@triton.jit
def fill(out, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), 1)

with torch.cuda.device(0):
    x = torch.zeros(64).cuda()
assert x.is_cuda and x.device.type == "cuda"
fill[lambda meta: (64 // meta["N"],)](x)
"""
WRONG_MAXIMUM = """import torch, triton, triton.language as tl

@triton.jit
def largest(values, out, count):
    at = tl.arange(0, 8)
    tl.store(out, tl.max(tl.load(values + at, at < count, 0)))

x, y = -torch.rand(5), torch.ones(())
largest[1,](x, y, 5)
assert y == x.max()
"""
WIDE_OFFSET = """import cutlass
import cutlass.cute as cute

class Fill:
    @cute.kernel
    def kernel(self, p):
        thread, _, _ = cute.arch.thread_idx()
        cute.make_tensor(p + cutlass.Int64(thread), 1)[0] = 0.0

    @cute.jit
    def __call__(self, p):
        self.kernel(p).launch()

cute.compile(Fill(), cute.runtime.make_ptr(cutlass.Float32, 0))
"""
TENSOR_CORES = """import cutlass
from cutlass.cute.nvgpu import tcgen05

def operation(dtype, rows):
    major, source = tcgen05.OperandMajorMode.K, tcgen05.OperandSource.SMEM
    return tcgen05.MmaF16BF16Op(dtype, cutlass.Float32, (rows, 64, 16), tcgen05.CtaGroup.ONE, source, major, major)

operation(cutlass.Float16, 64)
"""
EMPTY_SCAN = """import torch

def step(x, history):
    return x.relu().sum() + history.cummin(1).values.sum()

torch.compile(step)(torch.ones(3), torch.ones(0))
"""


def shrink(tmp_path, text, python, **options):
    (tmp_path / "input.py").write_text(text)
    report = reducer.shrink(tmp_path / "input.py", python=python, output=tmp_path / "bundle", jobs=1, **options)
    assert report.status == "minimal"
    assert not [note for note in report.notes if "fault of reducer" in note or "cold run" in note]
    return report, (report.bundle / report.repro).read_text()


def passing(report):
    return [each.change for each in reducer.explain(report.bundle, jobs=1) if each.verdict == "passes"]


def test_a_triton_abort_keeps_its_configuration_and_goes_down_to_ir(tmp_path, toolchain):
    report, text = shrink(tmp_path, SMALL_BOX, toolchain("triton-3.2"))
    assert "Illegal shared layout" in report.signature.summary
    assert report.after.units <= 5
    assert "ROWS" not in text
    assert "descriptor_load" in (report.bundle / "ir/repro.ttir").read_text()
    assert any(re.search(r"item 1 of `\[\d+, \d+\]`: \d -> 8", change) for change in passing(report))


def test_a_cuda_script_reaches_the_compiler_without_a_gpu(tmp_path, toolchain):
    report, text = shrink(tmp_path, RAGGED_RANGE, toolchain("triton-3.6"), target="cuda:90")
    assert "power of 2" in report.signature.summary
    assert "autotune" not in text
    assert "tl.arange(0, 3)" in text


def test_a_cuda_script_without_a_target_is_told_of_it(tmp_path, toolchain, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not gpu.is_present()
    with pytest.raises(ReducerError, match=r"needs a GPU .* --target cuda:90"):
        shrink(tmp_path, RAGGED_RANGE, toolchain("triton-3.6"))


def test_a_wrong_result_keeps_the_kernel_that_makes_it(tmp_path, toolchain, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    report, text = shrink(tmp_path, WRONG_MAXIMUM, toolchain("triton-3.6"))
    assert "tl.max(tl.load(" in text
    assert "at < " in text
    assert "with 8 for 5 the check passes" in " ".join(report.notes)


def test_a_cute_internal_error_goes_down_to_ir(tmp_path, toolchain, monkeypatch):
    monkeypatch.setenv("CUTE_DSL_ARCH", "sm_100a")
    report, text = shrink(tmp_path, WIDE_OFFSET, toolchain("cute-4.2"))
    assert "unrealized_conversion_cast" in report.signature.summary
    assert "class" not in text
    replay = subprocess.run(["sh", report.bundle / "ir/run.sh"], capture_output=True, text=True)
    assert "unrealized_conversion_cast" in replay.stderr


def test_a_refused_architecture_is_the_users_fault(tmp_path, toolchain, monkeypatch):
    monkeypatch.setenv("CUTE_DSL_ARCH", "sm_121a")
    report, _ = shrink(tmp_path, TENSOR_CORES, toolchain("cute-4.2"))
    assert report.after.units == 3
    assert "on purpose" in report.user_fault
    assert "CUTE_DSL_ARCH=sm_121a" in (report.bundle / "run.sh").read_text()
    assert passing(report) == ["target sm_121a -> sm_100a"]


def test_an_inductor_failure_ends_as_one_op_that_passes_in_eager_mode(tmp_path, toolchain):
    report, text = shrink(tmp_path, EMPTY_SCAN, toolchain("torch-2.13"))
    assert text == "import torch\n\ntorch.compile(lambda history: history.cummin(1))(torch.randn(0))\n"
    assert report.input_valid is True


def test_the_newest_cute_refuses_an_architecture_through_a_hook_that_exits(tmp_path, toolchain, samples, monkeypatch):
    monkeypatch.setenv("CUTE_DSL_ARCH", "sm_121a")
    report, _ = shrink(tmp_path, (samples / "python/cute_wrong_arch.py").read_text(), toolchain("cute-4.9"))
    assert report.after.units == 3 and "it needs one of sm_100a, " in report.user_fault
