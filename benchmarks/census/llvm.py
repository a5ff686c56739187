"""llc in the census, on the programs of LLVM's own generator, llvm-stress."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from random import Random

from .toolchain import Toolchain, Trial, execute

# fmt: off
_TARGETS = (
    "x86_64 -mattr=+avx512f", "x86_64 -mattr=+avx2", "i686", "aarch64", "aarch64 -mattr=+sve", "aarch64 -global-isel",
    "armv7 -mattr=+neon", "thumbv8.1m.main -mattr=+mve.fp", "riscv64 -mattr=+v", "riscv32", "powerpc64le", "powerpc",
    "amdgcn -mcpu=gfx900", "amdgcn -mcpu=gfx1010", "nvptx64", "wasm32 -mattr=+simd128", "hexagon", "s390x -mcpu=z14",
    "hexagon -mattr=+hvxv66,+hvx-length128b", "mips64 -mattr=+msa", "sparcv9", "avr", "msp430", "ve", "m68k",
    "amdgcn -mcpu=gfx90a -global-isel", "aarch64 -mattr=+sve2 -aarch64-sve-vector-bits-min=256", "r600 -mcpu=cypress",
    "riscv64 -mattr=+v,+zfh -riscv-v-vector-bits-min=128", "powerpc64le -mcpu=pwr10", "x86_64 -mattr=+avx512fp16",
    "mips -mattr=+msa,+fp64,+mips32r5", "thumbv6m", "nvptx64 -mcpu=sm_80", "armv8 -mattr=+neon,+fullfp16",
)
# fmt: on
_RARE_TYPES = ("half", "fp128", "i128", "i3", "i24", "i65")
_OPTIONS = ("-O0", "-O2", "-O0 -verify-machineinstrs", "-O2 -verify-machineinstrs")


class Llc(Toolchain):
    def trials(self, random: Random, folder: Path) -> Iterator[Trial]:
        # Later releases of the generator refuse every value of -types.
        stress = ["llvm-stress-14", "-size=200", f"-seed={random.getrandbits(31)}"]
        stress += [f"-types={random.choice(_RARE_TYPES)}"] * (random.random() < 0.7)
        data = subprocess.run(stress, capture_output=True, check=True).stdout
        for target in random.sample(_TARGETS, 5):
            yield Trial("input.ll", data, (*f"-mtriple={target}".split(), *random.choice(_OPTIONS).split()))

    def command(self, release: str, trial: Trial) -> list[str]:
        return [release, trial.name, *trial.flags, "-o", os.devnull]

    def is_valid(self, file: Path) -> bool:
        return execute([self.name.replace("llc", "llvm-as"), file, "-o", os.devnull], file.parent).ok

    def shrink_arguments(self, trial: Trial) -> list[str]:
        return ["--", *self.command(self.name, trial)]

    def check_arguments(self) -> list[str]:
        return ["--", self.later]
