"""mlir-opt in the census: random passes on generated programs, and on the dumps of models."""

import lzma
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random

from reducer.contracts import Run, Signature

from .. import pinned
from ..measuring import ROOT
from . import programs
from .toolchain import Toolchain, Trial, execute

# These passes only print, need files or tools of their own, or exist to test MLIR itself. A `test-` pass that is named
# after a dialect stays, because it is the only way to run that dialect's rewrite patterns from the command line.
_NO_PASS = re.compile(
    r"test(?!-(?:affine|arith|expand-math|linalg|loop|lower-to|math|memref|scf|tensor|vector))"
    r"|print|view|snapshot|dump|transform-[di]|cubin|hsaco|to-binary|serialize|reducer|composite"
)

# Half of the trials go some way down one of these first, so that the random passes also meet lower dialects.
_LOWERINGS = (
    ("convert-elementwise-to-linalg", "linalg-generalize-named-ops", "linalg-fuse-elementwise-ops"),
    ("convert-vector-to-scf", "lower-affine", "convert-scf-to-cf", "convert-math-to-funcs", "convert-func-to-llvm"),
    ("affine-super-vectorize=virtual-vector-size=4", "affine-loop-tile=tile-size=2", "affine-parallelize"),
    ("affine-parallelize", "lower-affine", "gpu-map-parallel-loops", "convert-parallel-loops-to-gpu"),
    ("convert-affine-for-to-gpu", "gpu-kernel-outlining", "lower-affine", "convert-scf-to-cf"),
    ("affine-parallelize", "lower-affine", "async-parallel-for", "async-to-async-runtime"),
    ("convert-complex-to-standard", "convert-arith-to-spirv", "convert-math-to-spirv", "convert-vector-to-spirv"),
    ("convert-vector-to-llvm", "convert-math-to-llvm", "convert-arith-to-llvm", "convert-func-to-llvm"),
    ("empty-tensor-to-alloc-tensor", "one-shot-bufferize=allow-unknown-ops", "convert-linalg-to-affine-loops"),
)
MIXED = 0.8  # A model has few kinds of op, and so meets few bugs. This share of them gets generated functions too.
_BUFFERIZE = ("empty-tensor-to-alloc-tensor", "one-shot-bufferize=allow-unknown-ops")
_LOOPS = ("convert-linalg-to-affine-loops", "convert-linalg-to-parallel-loops", "convert-linalg-to-loops")
_SCATTER = re.compile(r"iree_linalg_ext\.scatter .* outs\((%\w+) : (\S+)\) \{\n(?:.*\n)*?    \}.*")


@cache
def _passes(tool: str) -> dict[str, list[str]]:
    """Each pass, with its options that are switches."""
    listing = subprocess.run([tool, "--help"], capture_output=True, text=True).stdout
    found = re.findall(r"^ {6}--([\w-]+) .*\n((?: {8,}.*\n)*)", listing.partition("Passes:")[2], re.MULTILINE)
    return {name: re.findall(r"--([\w-]+) ", options) for name, options in found if not _NO_PASS.search(name)}


class MlirOpt(Toolchain):
    def random_passes(self, random: Random, count: int) -> list[str]:
        """Only passes and switches that the later release has too, as no other can show whether a result is true."""
        passes, later = _passes(self.release), _passes(self.later)
        chosen = random.choices([name for name in passes if name in later], k=count)
        options = {name: [f"={each}=true" for each in passes[name] if each in later[name]] for name in chosen}
        return [f"--{name}{random.choice(['', *options[name]])}" for name in chosen]

    def trials(self, random: Random, folder: Path) -> Iterator[Trial]:
        (file := folder / "input.mlir").write_bytes(data := programs.mlir(random))
        count = 25 if self.is_valid(file) else 0
        for number in range(2 * count):
            lowering = random.choice(_LOWERINGS)[: random.randint(1, 5)] if number >= count else ()
            yield Trial(file.name, data, (*(f"--{name}" for name in lowering), *self.random_passes(random, 4)))

    def command(self, release: str, trial: Trial) -> list[str]:
        return [release, trial.name, *trial.flags, "-o", os.devnull]

    def is_valid(self, file: Path) -> bool:
        return execute([self.release, file, "-o", os.devnull], file.parent).ok

    def failure(self, run: Run) -> Signature | None:
        """A pass may refuse a program. It may not crash, or leave an op that its own verifier refuses."""
        found = super().failure(run)
        broke = found and re.search(r"error: '[\w.]+' op (?:operand|result|requires|failed to verify)", run.output)
        return found if run.status > 128 or broke else None

    def shrink_arguments(self, trial: Trial) -> list[str]:
        return ["--", *self.command(self.release, trial)]

    def check_arguments(self) -> list[str]:
        return ["--", self.later]


class MlirModels(MlirOpt):
    """The inputs are models of over 10,000 lines. Passes are first tried on a small part, to save time."""

    def trials(self, random: Random, folder: Path) -> Iterator[Trial]:
        blocks = _transformer()
        model = blocks if self.release.endswith("16") or random.random() < 0.5 else _train_step()
        if random.random() < MIXED:
            for trial in super().trials(random, folder):
                whole = model.replace("  func.func", f"{trial.data.decode()}  func.func", 1)
                yield replace(trial, whole=whole.encode())
            return
        few = re.sub(r"^  func.func @block(?![012]\()(?:.*\n)+?  \}.*\n", "", blocks, flags=re.MULTILINE)
        few = re.sub(r"^#loc.*\n| loc\([^()]*\)", "", few, flags=re.MULTILINE)
        for _ in range(50):
            lowering = [*_BUFFERIZE, random.choice(_LOOPS), *random.choice(_LOWERINGS)][: random.randint(0, 8)]
            flags = (*(f"--{name}" for name in lowering), *self.random_passes(random, 6))
            yield Trial("input.mlir", few.encode(), flags, whole=model.encode())


def _sample(name: str) -> bytes:
    return lzma.decompress((ROOT / f"samples/mlir/{name}.mlir.xz").read_bytes())


@cache
def _transformer() -> str:
    """Release 16 spells one op differently, and the later release must read the same file."""
    return _sample("late-pass").decode().replace("arith.maximumf", "arith.subf")


@cache
def _train_step() -> str:
    """A training step of GPT-2 in Linalg. Upstream MLIR lacks IREE's scatter, so its four uses become casts."""
    opt = Path(pinned.toolchain("iree-3.13")).with_name("iree-opt")
    words = [str(opt), "--iree-stablehlo-input-transformation-pipeline"]
    linalg = subprocess.run(words, input=_sample("gpt2-train-step"), capture_output=True, check=True).stdout
    return _SCATTER.sub(r"tensor.cast \1 : \2 to \2", linalg.decode())
