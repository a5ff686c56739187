"""scale [PART...]: how reducer's own cost grows. `PARTS` names them; all but `cores` run by default."""

import json
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from . import pinned
from .measuring import ROOT, SHRINK, Usage, copy_sample, measure, print_table
from .peers import EARLY_PASSES

Rows = Iterator[list[object]]
AFFINE = ("--affine-loop-normalize", "--affine-loop-fusion", "--affine-scalrep", "--lower-affine")
DUMPS = {
    "100k-one-function": ("mlir-opt-19", "{}", *EARLY_PASSES),
    "100k-many-functions": ("mlir-opt-19", "{}", *AFFINE),
    "100k-generic-cast": ("mlir-translate-19", "--mlir-to-llvmir", "{}"),
}
LAYER = """\
  %w{n} = arith.constant {value} : tensor<8xf32>
  %e{n} = tensor.extract %w{n}[%i] : tensor<8xf32>
  %m{n} = arith.mulf %e{n}, %x{n} : f32
  %t{n} = math.tanh %m{n} : f32
  %x{after} = arith.addf %t{n}, %x{n} : f32
"""
# Needs eight of a thousand lines, and takes a second to say so.
SLEEPER = (
    "sleep 1; [ $(grep -cxE 'line(7|130|131|402|555|556|800|993)' \"$1\") = 8 ] || exit 0; echo 'LLVM ERROR: x'; exit 1"
)
WITH_RAY = """
import subprocess, sys, time, psutil, ray
started = time.monotonic()
address = ray.init(num_cpus=16, include_dashboard=False, object_store_memory=100 << 20).address_info["address"]
while psutil.cpu_percent(1) > 25 and time.monotonic() < started + 60:  # the cluster is starting
    pass
sys.exit(subprocess.run([*sys.argv[1:5], "--ray", address, *sys.argv[5:]]).returncode)
"""


def shrink(name: str, source: Path, arguments: Sequence[str | Path], prefix: Sequence[str] = ()) -> list[object]:
    usage = measure([*prefix, *SHRINK, source, "-o", "out", *arguments], source.parent)
    assert usage.status == 0, (source.parent / "output.log").read_text()
    report = json.loads((source.parent / "out/report.json").read_text())
    lines = f"{report['before']['lines']:,} -> {report['after']['lines']}"
    return [name, lines, report["calls"], f"{report['seconds']:.1f}", *(["", ""] if prefix else _own(usage))]


def _own(usage: Usage) -> list[object]:
    return [f"{usage.own_cpu:.1f} of {usage.cpu:.1f}", usage.own_memory >> 20]


def dumps(folder: Path) -> Rows:
    for name, command in DUMPS.items():
        yield shrink(name, copy_sample(f"mlir/{name}.mlir.xz", folder), ["--", *command])


def slow(folder: Path) -> Rows:
    """The other samples that take over ten seconds."""
    hang = ["--timeout", "5", "--", "mlir-opt-19", "{}", "--cse", "--canonicalize"]
    yield shrink("hang", copy_sample("mlir/hang.mlir.xz", folder), hang)
    for name, toolchain, options in (
        ("triton_cuda_script.py", "triton-3.6", ["--target", "cuda:90"]),
        ("triton_tma_small_box.py", "triton-3.2", []),
        ("torch_inductor_lowering.py", "torch-2.13", []),
    ):
        yield shrink(name, copy_sample(f"python/{name}", folder), ["--python", pinned.toolchain(toolchain), *options])
    project = shutil.copytree(ROOT / "samples/python/cute_ice_pytest", folder / "project")
    pytest = ["-m", "pytest", "{}/tests/test_merge.py", "-k", "test_merge[3-17-64-bf16]"]
    yield shrink("cute_ice_pytest", project, ["--", pinned.toolchain("cute-4.2"), *pytest])


def million(folder: Path) -> Rows:
    """One chain of common ops, with the crash two thirds along it: no guess applies, so it is all halving."""
    for layers in (20_000, 200_000):
        values = ("dense_resource<w>" if n == 2 * layers // 3 else f"dense<{n}.5>" for n in range(layers))
        body = "".join(LAYER.format(n=n, after=n + 1, value=value) for n, value in enumerate(values))
        head = "func.func @main(%x0: f32) -> f32 {\n  %i = arith.constant 3 : index\n"
        (folder / "chain.mlir").write_text(f"{head}{body}  return %x{layers} : f32\n}}\n")
        yield shrink("generated chain", folder / "chain.mlir", ["--", "mlir-opt-19", "{}", "--canonicalize"])


def weights(folder: Path) -> Rows:
    with open(folder / "model.mlir", "w") as file:
        file.write("func.func @main(%x0: f32) -> f32 {\n  %i = arith.constant 3 : index\n")
        for n in range(200):
            layer = LAYER.format(n=n, after=n + 1, value="dense_resource<w>" if n == 150 else "VALUE")
            file.write(
                layer.replace("8xf32", "1250000xf32").replace("VALUE", f'dense<"0x{f"{n:08X}" * 1_249_999}00000001">')
            )
        file.write("  return %x200 : f32\n}\n")
    yield shrink("2 GB dump, mostly weights", folder / "model.mlir", ["--", "mlir-opt-19", "{}", "--canonicalize"])


def _sleeping(folder: Path) -> tuple[Path, list[str]]:
    (folder / "lines.txt").write_text("".join(f"line{n}\n" for n in range(1000)))
    (folder / "sleeper.sh").write_text(SLEEPER)
    return folder / "lines.txt", ["--", "sh", str(folder / "sleeper.sh"), "{}"]


def workers(folder: Path) -> Rows:
    source, command = _sleeping(folder)
    for count in ("1", "16"):
        yield shrink(f"oracle that sleeps 1 s, -j {count}", source, ["-j", count, *command])


def on_ray(folder: Path) -> Rows:
    source, command = _sleeping(folder)
    yield shrink(
        "oracle that sleeps 1 s, -j 16 on Ray", source, ["-j", "16", *command], [sys.executable, "-c", WITH_RAY]
    )


def cores(folder: Path) -> Rows:
    """For a host with 16 cores. It uses this interpreter's Triton 3.6 and torch, if it has them."""
    own = not subprocess.run([sys.executable, "-c", "import triton"], capture_output=True).returncode
    python = sys.executable if own else pinned.toolchain("triton-3.6")
    jobs: dict[str, list[str | Path]] = {
        # Behind `env` it is a command like any other, and starts anew for each run.
        "triton/scan.ttgir": ["--", "env", python, ROOT / "oracles/triton/drivers/triton_ir.py", "{}", "cuda:90"],
        "python/triton_cuda_script.py": ["--python", python, "--target", "cuda:90"],
        "python/torch_inductor_lowering.py": ["--python", python],
    }
    for sample, options in jobs.items():
        for count in ("1", "16"):
            yield shrink(f"{sample}, -j {count}", copy_sample(sample, folder), ["-j", count, *options])


def log(folder: Path) -> Rows:
    for name, line in (("quiet", "step 12: loss 0.25, lr 3e-4\n"), ("noisy", "step 12: mean error 0.25\n")):
        with open(folder / "big.log", "w") as file:
            file.writelines([line * (1_000_000 // len(line))] * 500)
            file.write("LLVM ERROR: at the very end\n")
        usage = measure([sys.executable, "-m", "reducer", "signature", "big.log"], folder)
        assert "at the very end" in (folder / "output.log").read_text()
        yield [f"signature of a {name} 500 MB log", "", "", f"{usage.seconds:.1f}", *_own(usage)]


def start_up(folder: Path) -> Rows:
    for words in (["-m", "reducer", "--help"], ["-c", "import typer"]):
        times = []
        for _ in range(21):
            started = time.perf_counter()
            subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, check=True)
            times.append(time.perf_counter() - started)
        yield [f"python {shlex.join(words)}", "", "", f"{statistics.median(times):.3f}", "", ""]


PARTS: dict[str, Callable[[Path], Rows]] = {
    "dumps": dumps,
    "slow": slow,
    "million": million,
    "weights": weights,
    "workers": workers,
    "ray": on_ray,
    "cores": cores,
    "log": log,
    "help": start_up,
}


def main() -> None:
    rows: list[list[object]] = []
    for name in sys.argv[1:] or [name for name in PARTS if name != "cores"]:
        with tempfile.TemporaryDirectory() as scratch:
            rows += PARTS[name](Path(scratch))
    print_table(["Job", "Lines", "Calls", "Seconds", "Own CPU, s", "Own peak, MB"], rows)


if __name__ == "__main__":
    main()
