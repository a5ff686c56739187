"""The settings of the hooks in torch, what they tell, and the graph that they record."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import lru_cache

from ...common.drivers.recorder import Toolchain
from ...common.drivers.runtime import Record

TORCH = Toolchain("torch", ("TORCHINDUCTOR_", "TORCHDYNAMO_", "TORCH_", "PYTORCH_"))
GRAPH_FILE = "graph.json"  # A recording holds its Graph under this name.
OP_COUNTER = "op-under-way"  # This file of the spool holds the number of the eager op that is under way, or 0.
SETUP_FOLDER = "reducer_setup"  # See probe_setup.py.
NOT_FINITE = "not finite"  # The script of an op that makes a NaN or an infinity fails in these words.


@dataclass(frozen=True)
class Instead(Record):
    """Compile in another way than the program says."""

    back_end: str  # It is one of torch's, or "dynamo" for no back end, or "none" for eager mode.
    enough: float | None = None  # A training script may run for hours. It has passed after so many seconds.


@dataclass(frozen=True)
class Compare(Record):
    """Compare each call of each graph with eager mode. It is told back, to show that the run did so."""

    gradients: bool = False
    tolerance: float | None = None


@dataclass(frozen=True)
class HideGpu(Record):
    """The driver starts one process at a time, and Dynamo would start it for a program that keeps nothing there."""


@dataclass(frozen=True)
class FindOp(Record):
    number: int  # See probe_op.py.


@dataclass(frozen=True)
class Compared(Record):
    """One call of a compiled graph."""

    verdict: str  # This is the kind of the comparer's verdict.
    detail: str
    differs: bool
    is_exact: bool
    has_gradients: bool


@dataclass(frozen=True)
class Node(Record):
    name: str
    code: str  # The source that computes it from earlier nodes. It is empty for an input.
    values: tuple[str, ...]  # Expressions that can stand for it, from the simplest to the truest.
    view: str = ""  # This makes an input out of another one, whose memory it shares.
    has_result: bool = True  # Otherwise `code` is a statement, such as the `def` of a function of this name.
    is_tensor: bool = False
    is_parameter: bool = False
    dynamic: tuple[int, ...] = ()  # The dimensions whose sizes were symbolic.
    gradient: bool = False  # It takes part in the backward pass.
    mutates: bool = False  # It changes a tensor that it reads.
    has_nan: bool = False
    fx_name: str = ""
    origin: str = ""  # The call in the user's code that it came from.
    op: str = ""

    @property
    def reads(self) -> frozenset[str]:
        return names_in(self.code)


@dataclass(frozen=True)
class Graph(Record):
    """A straight-line program, and how it was compiled and used when it failed."""

    nodes: tuple[Node, ...]
    outputs: tuple[str, ...] = ()
    suspects: tuple[str, ...] = ()  # The nodes that the error points at, or whose values are wrong.
    region: tuple[str, ...] = ()  # The nodes that the compiler was working on together, as when it fused them.
    compiler: str = "compile"  # Or "export", or "none".
    options: tuple[str, ...] = ()  # The keywords of torch.compile, as source.
    consumer: str = "{}"  # The source of the call that failed on an exported program, which `{}` stands for.
    settings: tuple[str, ...] = ()  # Statements that set the flags which were in force.
    contexts: tuple[str, ...] = ()  # The context managers which were in force.
    symbolic: bool = False  # Some of its sizes were symbolic.
    is_split: bool = False  # DistributedDataParallel had Dynamo split it by the buckets of its parameters.
    use: str = "forward"  # Or "backward", or "double backward".
    fails_running: bool = False  # It compiles, and fails as it runs, so its values may matter.
    is_wrong: bool = False  # It does not crash, but its results differ from those of eager mode.
    is_nonfinite: bool = False  # Its result is a NaN or an infinity, in eager mode too.
    calls: int = 1  # It was called so many times, and the last call failed.


@lru_cache(maxsize=None)
def names_in(code: str) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name))
