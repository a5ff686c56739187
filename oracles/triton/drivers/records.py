"""The settings of the hooks in Triton, and what they tell."""

from __future__ import annotations

from dataclasses import dataclass

from ...common.drivers.recorder import Toolchain
from ...common.drivers.runtime import Record

TRITON = Toolchain("triton", ("TRITON_",))
OPTIONS = (
    *("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion"),
    *("num_consumer_groups", "num_buffers_warp_spec", "reg_dec_producer", "reg_inc_consumer"),  # Release 3.2 has these.
    *("waves_per_eu", "matrix_instr_nonkdim", "kpack"),  # AMD's back end has these.
)


@dataclass(frozen=True)
class StandIn(Record):
    """Stand in for a GPU of this target, as `no_gpu.py` does."""

    target: str
    overrides: bool = False  # Compile for it even where the program names another.


@dataclass(frozen=True)
class NoMachineCode(Record):
    """Leave out LLVM's passes and the assembler. What a kernel needs of the card's memory is known before them."""


@dataclass(frozen=True)
class Interpreted(Record):
    """The reducer has switched the interpreter on, so it must work beside any NumPy."""


@dataclass(frozen=True)
class HalfGrid(Record):
    """Launch only the first half of each grid."""


@dataclass(frozen=True)
class Locate(Record):
    """When the program's check fails, cut out the launches that may be at fault."""

    check: str  # This statement fails in the program's words unless the tensors and tolerances at `$compared` agree.


@dataclass(frozen=True)
class Mend(Record):
    """Overwrite one output of a kernel with what these lines compute from its inputs."""

    kernel: str
    inputs: tuple[tuple[str, tuple[int, ...]], ...]  # Each has its name in the lines, and its shape.
    output: int
    lines: tuple[str, ...]
    launches: int  # The check failed after so many.


@dataclass(frozen=True)
class CutOut(Record):
    """A script of one suspect kernel and its part of the reference."""

    script: str
    facts: tuple[str, ...]
    mend: Mend
    swap: tuple[int, ...] | None  # The script passes with the second of these sizes in the place of the first.


@dataclass(frozen=True)
class Swaps(Record):
    sizes: tuple[tuple[int, int], ...]  # These are sizes of the program, each with one to try in its place.


@dataclass(frozen=True)
class Target(Record):
    name: str  # A kernel is being compiled for this GPU.


@dataclass(frozen=True)
class Stage(Record):
    name: str  # The compiler of IR has begun this stage.


@dataclass(frozen=True)
class Llc(Record):
    flags: tuple[str, ...]  # With these, `llc` does what Triton has just asked of LLVM.
