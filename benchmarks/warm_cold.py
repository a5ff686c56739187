"""What one candidate costs in the fork server, and what it costs in a new interpreter.

    python benchmarks/warm_cold.py triton=PYTHON cute=PYTHON torch=PYTHON

Each PYTHON is the interpreter of that toolchain: Triton 3.6 with torch, CuTe DSL 4.2, torch 2.13.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from reducer.contracts import Job, Options
from reducer.diagnosis.request import make_request
from reducer.diagnosis.workbench import Workbench, workbench

RUNS = 5
CANDIDATES = {
    "triton": """import torch, triton, triton.language as tl
@triton.jit
def kernel(p):
    i = tl.arange(0, 32)
    a = tl.load(p + i[:, None] + i)
    tl.device_print("", tl.dot(a, a) * tl.cumsum(tl.load(p + i[:, None])))
kernel[1,](torch.empty(1, device="cuda"))
""",
    "cute": """import cutlass, cutlass.cute as cute
@cute.kernel
def kernel(p):
    cute.printf(p + cutlass.Int64(cute.arch.thread_idx()[0]))
@cute.jit
def run(p):
    kernel(p).launch()
cute.compile(run, cute.runtime.make_ptr(cutlass.Float32, 0))
""",
    "torch": "import torch\ntorch.compile(lambda x: x.cummin(1))(torch.randn(0))\n",
}
TARGETS = {"triton": "cuda:90", "cute": "cuda:100"}


def measure(bench: Workbench, job: Job) -> tuple[float, str]:
    """The median wall time, sandbox included, and the failure."""
    failure = bench.criterion.read(bench.calls.run(job))  # This run starts the server and fills the page cache.
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        bench.calls.run(job)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), failure.summary if failure else "passes"


def main() -> None:
    chosen = [word.partition("=")[::2] for word in sys.argv[1:]]
    if not chosen or any(name not in CANDIDATES for name, _ in chosen):
        sys.exit(__doc__)
    print("| Toolchain | Cold | Warm | Ratio |\n|---|---|---|---|")
    for name, python in chosen:
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "candidate.py")
            script.write_text(CANDIDATES[name])
            with workbench(
                make_request(script, None, Options(python=python, target=TARGETS.get(name), jobs=1))
            ) as bench:
                cold, cold_failure = measure(bench, bench.oracle.plain_job(bench.case))
                warm, warm_failure = measure(bench, bench.oracle.job(bench.case))
        if cold_failure != warm_failure:
            sys.exit(f"{name}: the runs differ: {cold_failure!r} cold, {warm_failure!r} warm")
        print(f"| {name} | {cold:.2f} s | {warm:.3f} s | {cold / warm:.0f} |", flush=True)


if __name__ == "__main__":
    main()
