"""What the last kernel wrote before the program's check failed, on inputs that are the same in every run.

Setting `outputs`: true journals them; a list, as journalled, ends the run as a pass only if they are those again.
"""

from __future__ import annotations

import math
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

import torch
from triton.runtime.jit import KernelInterface

if TYPE_CHECKING:
    from ...python.drivers.probe import Probe

TOLERANCE = 1e-4  # an edit may reorder a sum, and so change its rounding


def install(probe: Probe) -> None:
    torch.manual_seed(0)
    draws: Counter[str] = Counter()
    for name in ("rand", "randn", "randint", "rand_like", "randn_like"):
        setattr(torch, name, seeded(getattr(torch, name), draws))
    torch.empty, torch.empty_like = torch.zeros, torch.zeros_like
    written: list[list[float]] = []
    launcher = KernelInterface.__getitem__

    def watched(kernel: Any, grid: Any) -> Any:
        def launch(*args: Any, **kwargs: Any) -> Any:
            tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, torch.Tensor)]
            before = [summary(tensor) for tensor in tensors]
            result = launcher(kernel, grid)(*args, **kwargs)
            written[:] = [now for now, old in zip(map(summary, tensors), before) if now != old]
            return result

        return launch

    def compare() -> None:
        probe.write("outputs", written)
        expected = probe.settings["outputs"]
        if expected is not True and not all(any(alike(old, new) for new in written) for old in expected):
            sys.exit("the kernel writes other values than it did")

    KernelInterface.__getitem__ = watched
    probe.on_failed_check = compare


def seeded(draw: Any, draws: Counter[str]) -> Any:
    """A tensor's values then follow from its shape, and not from the draws that an edit deleted."""

    def again(*args: Any, **kwargs: Any) -> Any:
        shape = str(draw(*args, **kwargs).shape)
        draws[shape] += 1
        torch.manual_seed(draws[shape])
        return draw(*args, **kwargs)

    return again


def summary(tensor: Any) -> list[float]:
    values = tensor.detach().double().nan_to_num(1e3, 1e4, -1e4).flatten()
    weights = torch.linspace(1, 2, len(values), device=values.device)  # so that the order counts too
    return [float((part * weights).sum()) for part in (values.clamp(min=0), values.clamp(max=0), values.square())]


def alike(old: list[float], new: list[float]) -> bool:
    return all(math.isclose(one, other, rel_tol=TOLERANCE) for one, other in zip(old, new))
