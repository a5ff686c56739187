"""`python -m benchmarks.triage`: 1,000 inputs of five real bugs of mlir-opt 19, each input with its own RUN line.

The yardstick is what a user's loop would take: every input run once on all cores, and then five shrinks.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from .measuring import SHRINK, measure

INPUTS = 1000
SHARED = "memref<Nxf32, #gpu.address_space<workgroup>>"
BUGS = {
    "mlir-opt-19 %s --cse --remove-dead-values": "func.func private @outside(tensor<Nxf32>, i1)",
    "mlir-opt-19 %s --cse --buffer-results-to-out-params=hoist-static-allocs": """
        func.func @same(%m: memref<Nxf32>) -> memref<Nxf32> { return %m : memref<Nxf32> }""",
    "mlir-opt-19 %s --cse --canonicalize": """
        func.func @first() -> f32 {
          %w = arith.constant dense_resource<w> : tensor<Nxf32>
          %i = arith.constant 0 : index
          %e = tensor.extract %w[%i] : tensor<Nxf32>
          return %e : f32
        }""",
    "mlir-opt-19 %s --affine-loop-fusion --cse": f"""
        func.func @staged(%v: f32) {{
          %m = memref.alloc() : {SHARED}
          affine.for %i = 0 to N {{ affine.store %v, %m[%i] : {SHARED} }}
          affine.for %i = 0 to N {{ %x = affine.load %m[%i] : {SHARED} }}
          return
        }}""",
    "mlir-opt-19 %s --cse --test-vector-linearize": """
        func.func @pick(%v: vector<2xNxf32>) -> f32 {
          %e = vector.extract %v[1, 0] : f32 from vector<2xNxf32>
          return %e : f32
        }""",
}


def _filler(random: Random, number: int) -> str:
    steps = [
        f"  %v{at + 1} = arith.{random.choice(('addf', 'mulf', 'subf'))} %v{at}, %v{random.randint(0, at)} : f32"
        for at in range(random.randint(3, 30))
    ]
    return "\n".join([f"func.func @f{number}(%v0: f32) -> f32 {{", *steps, f"  return %v{len(steps)} : f32", "}"])


def _write(folder: Path) -> list[tuple[Path, str]]:
    random, inputs = Random(0), []
    folder.mkdir()
    for number in range(INPUTS):
        line, bug = list(BUGS.items())[number % len(BUGS)]
        parts = [_filler(random, each) for each in range(random.randint(1, 12))]
        parts.insert(random.randint(0, len(parts)), bug.replace("N", str(random.randint(1, 64))))
        inputs.append((folder / f"{number}.mlir", line))
        inputs[-1][0].write_text("\n".join([f"// RUN: {line}", *parts, ""]))
    return inputs


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs, started = _write(folder / "crashes"), time.monotonic()
        commands = (shlex.split(line.replace("%s", str(path))) for path, line in inputs)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            failing = sum(bool(done.returncode) for done in threads.map(_run, commands))
        once = time.monotonic() - started
        shrinks = sum(measure([*SHRINK, path], folder).seconds for path, _ in inputs[: len(BUGS)])
        triage = measure([sys.executable, "-m", "reducer", "triage", "crashes", "-o", "bugs"], folder).seconds
        sizes = [len(bug["inputs"]) for bug in json.loads((folder / "bugs/bugs.json").read_text())]
        print((folder / "bugs/index.md").read_text().partition("## ")[0])
        print(f"{failing} failing inputs: {once:.1f} s to run each once, and {shrinks:.1f} s to shrink five.")
        print(f"triage: {triage:.1f} s, or {triage / (once + shrinks):.2f} times that; groups of {sizes}.")


def _run(command: list[str]) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(command, capture_output=True)


if __name__ == "__main__":
    main()
