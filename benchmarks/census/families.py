"""For each toolchain: how to make a failing input, how to shrink it, and how to judge the result."""

import os
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from random import Random

from reducer.contracts import Run, Signature

from .. import pinned
from ..measuring import ROOT
from . import programs
from .frameworks import Jax, Torch
from .llvm import Llc
from .mlir import MlirModels, MlirOpt
from .toolchain import Toolchain, Trial, execute


class Iree(Toolchain):
    def trials(self, random: Random, folder: Path) -> Iterator[Trial]:
        (file := folder / "input.mlir").write_bytes(programs.stablehlo(random))
        target = random.choice(["llvm-cpu", "llvm-cpu", "llvm-cpu", "vmvx", "vulkan-spirv"])
        cpu = [f"--iree-llvmcpu-target-cpu={random.choice(['generic', 'znver3'])}"] * (target == "llvm-cpu")
        if self.is_valid(file):
            yield Trial(file.name, file.read_bytes(), (f"--iree-hal-target-backends={target}", *cpu))

    def _tool(self, release: str, name: str) -> str:
        return str(Path(pinned.toolchain(release)).with_name(name))

    def command(self, release: str, trial: Trial) -> list[str]:
        return [self._tool(release, "iree-compile"), trial.name, *trial.flags, "-o", os.devnull]

    def is_valid(self, file: Path) -> bool:
        return execute([self._tool(self.name, "iree-ir-tool"), "copy", file, "-o", os.devnull], file.parent).ok

    def shrink_arguments(self, trial: Trial) -> list[str]:
        return [*super().shrink_arguments(trial), "--", "iree-compile", *self.command(self.name, trial)[1:]]


class Triton(Toolchain):
    def trials(self, random: Random, folder: Path) -> Iterator[Trial]:
        yield Trial("input.py", programs.triton(random))

    def is_valid(self, file: Path) -> bool:
        """A kernel is valid if Triton's front end accepts it."""
        return "CompilationError" not in execute([pinned.toolchain(self.name), file], file.parent).output

    def failure(self, run: Run) -> Signature | None:
        return None if "CompilationError" in run.output else super().failure(run)


class OnnxRuntime(Toolchain):
    def trials(self, random: Random, folder: Path) -> Iterator[Trial]:
        data, pattern = programs.onnx_model(random)
        (file := folder / "input.onnx").write_bytes(data)
        if self.is_valid(file):
            yield Trial(file.name, data, kind=str(pattern))

    def command(self, release: str, trial: Trial) -> list[str]:
        return [pinned.toolchain(release), str(ROOT / "benchmarks/census/run_onnx.py"), trial.name]

    def is_valid(self, file: Path) -> bool:
        import onnx

        try:
            onnx.checker.check_model(file, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            return False
        return True


class IreeOnnx(OnnxRuntime):
    """The ONNX package's own backend tests, which nobody here wrote. One program is one test of each op."""

    LINE = "iree-import-onnx {} | iree-compile - --iree-hal-target-backends=llvm-cpu -o /dev/null"

    def trials(self, random: Random, folder: Path) -> Iterator[Trial]:
        tests = Path(pinned.toolchain(self.name)).parents[1].glob("lib/*/site-packages/onnx/backend/test/data/node/*")
        ops = {op: list(own) for op, own in groupby(sorted(tests), lambda test: test.name.split("_")[1])}
        for op in random.sample(list(ops), len(ops)):
            yield Trial("input.onnx", (random.choice(ops[op]) / "model.onnx").read_bytes(), kind=op)

    def command(self, release: str, trial: Trial) -> list[str]:
        path = f"PATH={Path(pinned.toolchain(release)).parent}:{os.defpath}"
        return ["env", path, "bash", "-o", "pipefail", "-c", self.LINE.format(trial.name)]

    def shrink_arguments(self, trial: Trial) -> list[str]:
        return [*super().shrink_arguments(trial), "--", self.LINE]


TOOLCHAINS = (
    MlirModels("mlir-opt-16-models", "mlir-opt-19", 22, 150, run_seconds=8),
    MlirModels("mlir-opt-19-models", "mlir-opt-22", 20, 150, run_seconds=8),
    MlirOpt("mlir-opt-16", "mlir-opt-19", 45, 200),
    MlirOpt("mlir-opt-19", "mlir-opt-22", 30, 200),
    Llc("llc-14", "llc-22", 100, 1500),
    Llc("llc-19", "llc-22", 50, 700),
    OnnxRuntime("ort-1.16", "ort-1.32", 25, 1000),
    OnnxRuntime("ort-1.20", "ort-1.32", 25, 1000),
    Triton("triton-3.2", "triton-3.6", 10, 500),
    Iree("iree-2024.4", "iree-3.13", 10, 150),
    Iree("iree-3.1", "iree-3.13", 16, 300),
    IreeOnnx("iree-onnx-2024.4", "iree-onnx-3.13", 150, 2),
    Torch("torch-2.13", "torch-2.14", 5, 3, run_seconds=200),
    Jax("jax-0.8", "jax-0.10", 6, 60, run_seconds=60),
)
REDUCER = (sys.executable, "-m", "reducer")
