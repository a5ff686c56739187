"""peers [SAMPLE...]: reducer beside other reducers, with two workers each. A peer gets ten times reducer's time.

Needs Debian's cvise, llvm-19, mlir-19-tools and iproute2; the Mirage sample also needs REDUCER_MIRAGE_PYTHON.
Writes docs/peers.svg when it runs every sample.
"""

import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from . import pinned
from .measuring import ROOT, SHRINK, Usage, copy_sample, measure, print_table, size_of
from .plot import Curve, draw

WORKERS, HEAD_START = "2", 10
BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
LATE_PASSES = (
    *("--inline", "--canonicalize", "--cse", "--linalg-generalize-named-ops", "--linalg-fuse-elementwise-ops"),
    *("--canonicalize", "--empty-tensor-to-alloc-tensor", BUFFERIZE, "--canonicalize", "--cse", "--buffer-hoisting"),
    *("--buffer-results-to-out-params=hoist-static-allocs", "--convert-linalg-to-loops", "--canonicalize"),
)
EARLY_PASSES = ("--linalg-generalize-named-ops", "--canonicalize", "--cse", "--linalg-fuse-elementwise-ops", BUFFERIZE)
LOAD_MODEL = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
COMPARE_LEVELS = """\
import sys, numpy as np, onnxruntime as ort
def run(level):
    options, random = ort.SessionOptions(), np.random.default_rng(0)
    options.graph_optimization_level = ort.GraphOptimizationLevel(level)
    session = ort.InferenceSession(sys.argv[1], options)
    dtypes = {port.name: port.type[7:-1].replace("float", "float32") for port in session.get_inputs()}
    return session.run(None, {p.name: random.normal(size=p.shape).astype(dtypes[p.name]) for p in session.get_inputs()})
for actual, expected in zip(run(99), run(0)):
    np.testing.assert_allclose(actual, expected, rtol=1e-2, atol=1e-3)
"""
TEXT_PEERS = ("Shrink Ray", "C-Vise")
WRITE_AT_THE_END = ("mlir-reduce", "Polygraphy")  # These two also want their test to exit 1 while the failure is there.
# This test notes each call, and keeps each candidate that still fails. It symbolises no stack, which helps the peers.
TEST = """\
#!/bin/sh
file=${{1:-{name}}}; echo >>{log}/calls
cache=$(mktemp -d); trap 'rm -rf "$cache"' EXIT
LLVM_DISABLE_SYMBOLIZATION=1 TRITON_CACHE_DIR=$cache timeout 30 {command} 2>&1 | grep -qE {expect} || exit {passes}
cp "$file" {log}/$(date +%s.%N).kept; exit {fails}
"""


@dataclass(frozen=True)
class Sample:
    path: str
    expect: str
    peers: tuple[str, ...]
    command: tuple[str, ...] = ("{python}", "{}")
    python: Callable[[], str] | None = None


SAMPLES = {
    "mlir-late-pass": Sample(
        "mlir/late-pass.mlir.xz",
        "promoteBufferResultsToOutParams",
        (*TEXT_PEERS, "mlir-reduce"),
        ("mlir-opt-19", "{}", *LATE_PASSES),
    ),
    "mlir-100k-one-function": Sample(
        "mlir/100k-one-function.mlir.xz",
        "ElementsAttr does not provide",
        (*TEXT_PEERS, "mlir-reduce"),
        ("mlir-opt-19", "{}", *EARLY_PASSES),
    ),
    "onnx-pad-fusion": Sample(
        "onnx/pad_fusion.onnx.xz",
        "Pad should be smaller than kernel",
        ("Polygraphy",),
        ("{python}", "-c", LOAD_MODEL, "{}"),
        lambda: pinned.toolchain("ort-1.20"),
    ),
    "onnx-wrong-result": Sample(
        "onnx/qdq_bias.onnx.xz",
        "Not equal to tolerance",
        ("Polygraphy",),
        ("{python}", "-c", COMPARE_LEVELS, "{}"),
        lambda: pinned.toolchain("ort-1.20"),
    ),
    "llvm-cannot-select": Sample(
        "llvm/cannot-select.ll.xz",
        "Cannot select.*ch = store",
        ("llvm-reduce",),
        ("llc-19", "-mtriple=amdgcn", "{}", "-o", "/dev/null"),
    ),
    "triton-tma-small-box": Sample(
        "python/triton_tma_small_box.py",
        "Illegal shared layout",
        TEXT_PEERS,
        python=lambda: pinned.toolchain("triton-3.2"),
    ),
    "torch-inductor-lowering": Sample(
        "python/torch_inductor_lowering.py",
        "aten.cummin",
        ("PyTorch minifier",),
        python=lambda: pinned.toolchain("torch-2.13"),
    ),
    "torch-wrong-result": Sample(
        "python/torch_wrong_result.py",
        "AssertionError",
        ("PyTorch accuracy minifier",),
        python=lambda: pinned.toolchain("torch-2.13"),
    ),
    "mirage-threadblock": Sample(
        "graph/threadblock.py", "op_utils.cc:175", TEXT_PEERS, python=lambda: os.environ["REDUCER_MIRAGE_PYTHON"]
    ),
}


@dataclass
class Result:
    usage: Usage
    calls: int | None
    seen: list[tuple[float, bytes]] = field(default_factory=list)


def run_ours(sample: Sample, source: Path) -> Result:
    arguments = ["--python", sample.python()] if sample.python else ["--", *sample.command]
    repro, seen, known = source.parent / f"out/repro{source.suffix}", list[tuple[float, bytes]](), set[int]()

    def look(seconds: float) -> None:
        if repro.exists() and (stamp := repro.stat().st_mtime_ns) not in known:
            known.add(stamp)
            seen.append((seconds, repro.read_bytes()))

    usage = measure([*SHRINK, source, "-o", "out", "-j", WORKERS, *arguments], source.parent, each_look=look)
    look(usage.seconds)
    return Result(usage, json.loads((source.parent / "out/report.json").read_text())["calls"], seen)


def peer_command(peer: str, source: Path, test: Path) -> list[str | Path]:
    if peer == "Shrink Ray":  # The second step leaves out its language model.
        first = ["--only-binary", ":all:", "shrinkray", "tree-sitter-language-pack>=1.12.2,<2"]
        steps = (first, ["--no-deps", "shrinkray==26.9.13.0"])
        tool = Path(pinned.with_pip("shrinkray", *steps, python=pinned.python_312())).with_name("shrinkray")
        flags = (
            f"--no-llm --ui=basic --no-history --parallelism={WORKERS} --timeout=60 --memory-limit=0 --formatter=none"
        )
        return [tool, *flags.split(), test, source.name]
    if peer == "C-Vise":
        return ["cvise", "--not-c", "--n", WORKERS, "--tidy", "--skip-key-off", test, source.name]
    if peer == "mlir-reduce":
        return ["mlir-reduce-19", source.name, f"-reduction-tree=traversal-mode=0 test={test}", "-o", "result.mlir"]
    if peer == "llvm-reduce":
        return ["llvm-reduce-19", source.name, "-j", WORKERS, f"--test={test}", "-o", "result.ll"]
    # Polygraphy runs the model itself to learn shapes, so it gets a release on which the model loads.
    tool = Path(pinned.toolchain("ort-1.32", "polygraphy", "onnx_graphsurgeon")).with_name("polygraphy")
    return [tool, "debug", "reduce", source.name, "-o", "result.onnx", "--check", test, "polygraphy_debug.onnx"]


def run_peer(peer: str, sample: Sample, source: Path, limit: float) -> Result:
    log, test = source.parent / "log", source.parent / "test.sh"
    log.mkdir()
    (log / "calls").touch()
    filled = {"{}": '"$file"', "{python}": shlex.quote(sample.python() if sample.python else "")}
    command = " ".join(filled.get(word) or shlex.quote(word) for word in sample.command)
    fails = int(peer in WRITE_AT_THE_END)
    test.write_text(
        TEST.format(
            name=source.name, log=log, command=command, expect=shlex.quote(sample.expect), passes=1 - fails, fails=fails
        )
    )
    test.chmod(0o755)
    words, started = peer_command(peer, source, test), time.time()
    usage = measure(words, source.parent, limit, {"TMPDIR": str(log.parent)})
    seen = [(float(path.stem) - started, path.read_bytes()) for path in sorted(log.glob("*.kept"))]
    if usage.status and peer in WRITE_AT_THE_END:  # The user is left with nothing.
        seen = []
    seen += [(usage.seconds, path.read_bytes()) for path in source.parent.glob("result.*") if path.stat().st_size]
    return Result(usage, len((log / "calls").read_text()), seen)


def run_minifier(peer: str, sample: Sample, source: Path, limit: float) -> Result:
    """It brings its own test. The script's run writes a launcher, and the launcher's run writes repro.py."""
    assert sample.python
    python = shlex.quote(sample.python())
    both = f"{python} {source.name}; {python} $(find . -name minifier_launcher.py | head -n 1)"
    env = {"TORCHDYNAMO_REPRO_AFTER": "aot", "TORCHINDUCTOR_CACHE_DIR": str(source.parent / "cache")}
    env |= {"TORCHDYNAMO_REPRO_LEVEL": "4"} if "accuracy" in peer else {}
    started = time.time()
    usage = measure(["sh", "-c", both], source.parent, limit, env)
    written = [*source.parent.glob("torch_compile_debug/**/checkpoints/*.py"), *source.parent.glob("repro.py")]
    return Result(usage, None, sorted((path.stat().st_mtime - started, path.read_bytes()) for path in written))


def curve(result: Result, source: Path, before: int) -> Curve:
    """The smallest size so far, from the start to the end of the run."""
    points, least = [(0.0, before)], float("inf")
    for seconds, data in result.seen:
        if len(data) < least or len(data) < 1 << 16:  # Counting every large candidate's tokens would take minutes.
            least = min(least, len(data) * 0.98)
            points.append((seconds, min(points[-1][1], size_of(data, source.suffix))))
    final = min((data for _, data in result.seen), key=len, default=None)
    return [*points, (result.usage.seconds, min(points[-1][1], size_of(final, source.suffix) if final else before))]


def reached(points: Curve, size: int) -> float | None:
    return next((seconds for seconds, each in points if each <= size), None)


def compare(name: str, folder: Path) -> tuple[dict[str, Curve], list[list[object]]]:
    sample = SAMPLES[name]
    source = copy_sample(sample.path, folder / "ours")
    before = size_of(source.read_bytes(), source.suffix)
    results = {"reducer": run_ours(sample, source)}
    limit = HEAD_START * results["reducer"].usage.seconds
    for at, peer in enumerate(sample.peers):
        copy = copy_sample(sample.path, folder / str(at))
        results[peer] = (run_minifier if "minifier" in peer else run_peer)(peer, sample, copy, limit)
    curves = {tool: curve(result, source, before) for tool, result in results.items()}
    rows: list[list[object]] = []
    for tool, result in results.items():
        usage, size = result.usage, curves[tool][-1][1]
        theirs, ours = reached(curves[tool], size), reached(curves["reducer"], size)
        wins = tool != "reducer" and size < before and (ours is None or (theirs or 0) < ours)
        ending = "limit" if usage.status is None else "ended" if usage.status == 0 else f"status {usage.status}"
        times = (f"{each:.1f}" if each is not None else "never" for each in (theirs, ours, usage.seconds))
        rows.append([f"{name} ({before:,})" * (tool == "reducer"), tool + " **wins**" * wins, size, *times, ending])
        rows[-1] += [result.calls or "", f"{usage.cpu:.0f}", usage.memory >> 20]
    return curves, rows


def main() -> None:
    names = sys.argv[1:] or [name for name in SAMPLES if "mirage" not in name or "REDUCER_MIRAGE_PYTHON" in os.environ]
    charts, rows = {}, []
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            charts[name], found = compare(name, Path(scratch))
        rows += found
        print(*found, sep="\n", file=sys.stderr)
    heads = [
        "Sample (size)",
        "Tool",
        "Size",
        "Reached at, s",
        "reducer passed it at, s",
        "Ran, s",
        "End",
        "Calls",
        "CPU, s",
        "Peak, MB",
    ]
    print_table(heads, rows)
    if len(names) == len(SAMPLES):
        draw(charts, ROOT / "docs/peers.svg")


if __name__ == "__main__":
    main()
