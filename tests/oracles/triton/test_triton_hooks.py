"""The hooks into Triton's internals, on the oldest and the newest release, and the stand-in for a GPU."""

import os
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from reducer.oracles.triton.drivers.records import NoMachineCode
from reducer.oracles.triton.ir import TritonIrOracle
from reducer.oracles.triton.oracle import TritonOracle
from reducer.strategies.python.script import Script
from support.scripts import install

from reducer.contracts import Case, Options, Request, Run
from reducer.contracts.recording import recordings
from reducer.signatures.scan import failures

LIBRARY = """import triton, triton.language as tl

@triton.jit
def garble(value):
    return tl.inline_asm_elementwise("garble $0, $1;", "=r,r", [value], tl.int32, False, 1)

@triton.heuristics({"SIZE": lambda given: 2 * given["count"]})
@triton.jit
def kernel(count, SIZE: tl.constexpr):
    garble(tl.arange(0, SIZE) + count)

def run():
    kernel[1,](8, num_warps=2)
"""
GLUON = (
    LIBRARY.replace("triton, triton.language as tl", "triton\nfrom triton.experimental import gluon")
    .replace("\n\n@", "\nfrom triton.experimental.gluon import language as tl\n\n@", 1)
    .replace("triton.jit", "gluon.jit")
    .replace("(0, SIZE)", "(0, SIZE, tl.BlockedLayout([1], [32], [2], [0]))")
)
GENERATED = """import linecache, triton

source = "@triton.jit\\ndef made():\\n    triton.language.arange(0, 3)\\n"
linecache.cache["<made>"] = len(source), None, source.splitlines(True), "<made>"
names = {"triton": triton, "__name__": "made"}
exec(compile(source, "<made>", "exec"), names)
names["made"][1,]()
"""
TUNED = """import triton, triton.language as tl

@triton.autotune([triton.Config({"SIZE": 3}), triton.Config({"SIZE": 4})], key=[])
@triton.jit
def kernel(SIZE: tl.constexpr):
    tl.static_assert(SIZE == 4)

kernel[1,]()
raise ValueError("later")
"""
HABITS = """import torch, triton, triton.language as tl

@triton.jit
def square(p, SIZE: tl.constexpr):
    at = p + tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)
    tl.store(at, tl.dot(tl.load(at), tl.load(at + 8)))

@torch.library.custom_op("mine::blank", mutates_args=(), device_types="cuda")
def blank(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    return torch.zeros(2, device="cuda")

blank.register_kernel("cpu", lambda x: 1 / 0)
assert torch.ones(1, device=0).is_cuda and torch.ones(1).to(0).device == torch.device("cuda", 0)
assert torch.cuda.get_device_capability() == (7, 5) and torch.accelerator.current_accelerator().type == "cuda"
torch.set_default_device("cuda")
layer = torch.nn.Linear(2, 2)
x = blank(torch.randn(2, generator=torch.Generator("cuda").manual_seed(0)))
layer.weight.register_hook(lambda gradient: gradient + torch.ones(1, device="cuda"))
with torch.autocast("cuda", torch.bfloat16):
    assert layer(x).dtype == torch.bfloat16
torch.compile(layer)(x).sum().backward()
torch.optim.AdamW(layer.parameters()).step()
compiled = square.warmup(x.half(), 16, grid=(1,))
compiled._init_handles()
print("registers:", compiled.n_regs)
triton.compiler.compiler.max_shared_mem = lambda device: 16
square[1,](x.half(), 32)
"""


TOO_LARGE = """import triton, triton.language as tl

@triton.jit
def turn():
    tl.device_print("", tl.sum(tl.arange(0, 1024)))

compiled = turn.warmup(grid=(1,))
print("machine code:", len(compiled.kernel), "bytes")
triton.compiler.compiler.max_shared_mem = lambda device: 1
turn[1,]()
"""


def run(job):
    """Run a job cold, and with no sandbox."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in job.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        env = {**os.environ, **job.env, "TRITON_CACHE_DIR": folder}
        done = subprocess.run(job.argv, cwd=folder, env=env, capture_output=True, text=True)
        found = (path for pattern in job.collect for path in Path(folder).glob(pattern) if path.is_file())
        files = {str(path.relative_to(folder)): path.read_bytes() for path in found}
        return Run(done.returncode, done.stdout + done.stderr, 0, files)


def prepared(python, text, target):
    oracle = TritonOracle(Request(Path("/a.py"), (), python, Options(target=target)), run)
    return oracle, Case(Script(text), oracle.command(Script(text)))


@pytest.mark.parametrize(
    "release, library, suffix",
    [("triton-3.1", LIBRARY, "ttir"), ("triton-3.9", LIBRARY, "ttir"), ("triton-3.9", GLUON, "ttgir")],
    ids=["oldest", "newest", "gluon"],
)
def test_the_failing_kernel_and_its_ir_are_found(tmp_path, toolchain, monkeypatch, release, library, suffix):
    oracle, case = prepared(toolchain(release), "import garbles\ngarbles.run()\n", "cuda:90")
    install(tmp_path, monkeypatch, "garbles", library)
    (recording,) = recordings(run(oracle.watched_job(case)).files)
    launch, compilation, ir = recording.programs
    text, name, code = ir.data.decode(), ir.name, launch.data.decode()
    assert "garble $0" in text and name.endswith(f".{suffix}")
    assert ir.options == {"oracle": "triton-ir", "target": "cuda:90", "settings": {"num_warps": "2"}}
    assert "lifted out of garbles in garbles 1.0" in code and "import garbles" not in code
    assert "GPUTarget" in compilation.data.decode()
    lower = TritonIrOracle(Request(Path(name), (), oracle.request.python, Options(target="cuda:90")), run)
    program = SimpleNamespace(name=name, files={name: text.encode()}, listing=lambda: (text, "mlir"))
    in_ir = Case(program, lower.command(program))
    assert '"tt.func"' in lower.reprint(in_ir, "explicit")
    for job in (oracle.plain_job(case.with_program(Script(code))), lower.job(in_ir)):
        (failure,) = failures(run(job).output)
        assert failure.summary.startswith("ptxas: ") and "garble" in failure.summary


def test_a_generated_kernel_is_lifted_from_its_source(toolchain):
    oracle, case = prepared(toolchain("triton-3.9"), GENERATED, "cuda:90")
    code = recordings(run(oracle.watched_job(case)).files)[0].programs[0].data.decode()
    assert "code that the program generates" in code and "exec" not in code
    assert "power of 2" in run(oracle.plain_job(case.with_program(Script(code)))).output


def test_a_configuration_that_the_autotuner_rejects_is_not_recorded(toolchain):
    oracle, case = prepared(toolchain("triton-3.6"), TUNED, "cuda:90")
    watched = run(oracle.watched_job(case))
    assert "ValueError: later" in watched.output and recordings(watched.files) == []


def test_each_target_has_its_own_shared_memory(toolchain):
    asks = "import triton\nprint(triton.runtime.driver.active.utils.get_device_properties(0)['max_shared_mem'] >> 10)"
    for target, size in (("hip:gfx942", "64"), ("hip:gfx950", "160")):
        oracle, case = prepared(toolchain("triton-3.2"), asks, target)
        assert run(oracle.plain_job(case)).output.strip() == size


@pytest.mark.parametrize("release", ["triton-3.6", "triton-3.9"])
@pytest.mark.parametrize("target", ["cuda:75", "hip:gfx942"])
def test_a_kernel_that_does_not_fit_is_told_without_its_machine_code(toolchain, release, target):
    oracle, case = prepared(toolchain(release), TOO_LARGE, target)
    output = run(oracle.probe(case).having(NoMachineCode())(case)).output
    assert "machine code: 0 bytes" in output and "out of resource: shared memory" in output, output


def test_a_target_stands_in_for_a_gpu(toolchain):
    oracle, case = prepared(toolchain("triton-3.6"), HABITS, "cuda:75")
    output = run(oracle.plain_job(case)).output
    assert "registers: 32" in output and "OutOfResources" in output.splitlines()[-1], output
