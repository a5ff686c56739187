"""Writes a launch as source, and remembers a live job's last launches in case one of them faults.

A job does not wait for its kernels, so a fault surfaces in some later call, and by then the card answers no question.
The sizes of each launch are therefore noted as it is made. Running them again, one by one, shows which is guilty.
"""

from __future__ import annotations

import sys
from collections import Counter, deque
from functools import partial
from typing import Any, Callable, Iterator, NamedTuple

from ...common.drivers.recorder import Call, Program
from ...python.drivers.probe_lifting import lifted
from ...python.drivers.probe_values import Writer
from .records import TRITON

ALIGNMENT = 16  # A kernel is compiled anew for a pointer that is no multiple of this.
MOST_QUEUED = 1024  # CUDA lets a program get about so many launches ahead of the card.
MOST_SUSPECTS = 16  # Each costs a run.
_recent: deque[Launch] = deque(maxlen=MOST_QUEUED)


class Layout(NamedTuple):
    """It stands for a tensor, which must not be kept alive."""

    shape: Any
    strides: Any
    dtype: Any


class Launch(NamedTuple):
    kernel: Any
    grid: Any
    args: Any
    kwargs: dict[str, Any]

    def sizes(self) -> tuple[int, ...]:
        if not callable(self.grid):
            return tuple(map(int, self.grid))
        defaults = {parameter.name: parameter.default for parameter in self.kernel.params}
        return tuple(map(int, self.grid({**defaults, **dict(zip(self.kernel.arg_names, self.args)), **self.kwargs})))

    def source(self, runs: bool, writer: Writer, name: str) -> str:
        """The compiler sees only a tensor's type, so sizes are kept only for a failure on the device."""
        writer.filler = "zeros" if runs else "empty"

        def write(value: Any) -> str:
            if isinstance(value, Layout):
                value = sys.modules["torch"].empty_strided(value.shape, value.strides, dtype=value.dtype, device="meta")
            if hasattr(value, "data_ptr") and hasattr(value, "is_contiguous"):
                made = writer.tensor(value, "cuda", writer.filler, shaped=runs)
                # An empty view would have no address.
                return made if runs or not value.data_ptr() % ALIGNMENT else f"{made}.repeat(2)[1:]"
            return writer.write(value)

        named = {k: v for k, v in self.kwargs.items() if k in self.kernel.arg_names or (k != "warmup" and v)}
        arguments = [*map(write, self.args), *(f"{key}={write(value)}" for key, value in named.items())]
        return f"{name}[{self.sizes() if runs else (1,)}]({', '.join(arguments)})"

    def as_run(self) -> Iterator[Program]:
        for script in scripts(self.kernel, partial(self.source, True)):
            yield script._replace(facts=(*script.facts, f"The launch of {self.kernel.fn.__name__} fails."))

    def remember(self) -> None:
        def light(value: Any) -> Any:
            if not hasattr(value, "data_ptr"):
                return None if hasattr(value, "base") else value  # A descriptor holds a tensor too.
            return Layout(value.shape, value.stride(), value.dtype) if hasattr(value, "stride") else None

        kwargs = {name: light(value) for name, value in self.kwargs.items()}
        _recent.append(Launch(self.kernel, self.sizes(), tuple(map(light, self.args)), kwargs))


def scripts(kernel: Any, *ways: Callable[[Writer, str], str]) -> Iterator[Program]:
    """The kernel is taken as the compiler got it, past any autotuner and heuristics."""

    def script(write: Callable[[Writer, str], str]) -> Program | None:
        return lifted(lambda lifter: write(lifter, lifter.function(kernel, bare=True)))

    return filter(None, map(script, ways))


def record_late_fault() -> None:
    """As the process ends, a card that has faulted says so to any call. A launch unlike the others is the likeliest."""
    torch = sys.modules.get("torch")
    try:
        if _recent and torch and torch.cuda.is_initialized():
            torch.cuda.current_stream().query()
    except RuntimeError as error:
        distinct = {repr(each): each for each in reversed(_recent)}
        counts = Counter(map(repr, _recent))
        suspects = [distinct[key] for key in sorted(distinct, key=counts.__getitem__)[:MOST_SUSPECTS]]
        fault = RuntimeError(str(error).partition("\n")[0].rpartition(": ")[2])
        Call(TRITON, lambda _: [script for each in suspects for script in each.as_run()]).fail(fault)
