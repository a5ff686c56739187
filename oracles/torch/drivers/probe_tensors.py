"""Writes a tensor as expressions that make one like it, from the simplest to the truest."""

from __future__ import annotations

import io
import math
from typing import Any

import torch

FEW_NUMBERS = 8  # A tensor up to this size is written out, and a larger one is saved to a file.
MOST_BYTES = 64 << 20  # This is for all the files of one run. Tensors beyond it are only described.
LARGE_VALUE = 1e4  # A failure on a tensor with such an element may well need only that element's size.
TINY_SHARE = 1e-4  # So may one with an element that is this much nearer to zero than chance would put any.
_DRAWN = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)


def number(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(number, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{'-' if value < 0 else ''}torch.{abs(value)}"
    return repr(value)


def concrete(size: Any) -> Any:
    """The value that a symbolic size has in this call, or None if it depends on data. `int` would add a guard."""
    return size.node.hint if isinstance(size, (torch.SymInt, torch.SymFloat, torch.SymBool)) else size


class Layout:
    """All of a tensor but its values. The tensor may be a fake one."""

    def __init__(self, tensor: Any, gradient: bool) -> None:
        self.shape, self.strides = tuple(map(concrete, tensor.shape)), tuple(map(concrete, tensor.stride()))
        self.dtype, self.device, self.gradient = tensor.dtype, tensor.device.type, gradient
        self.sizes = ", ".join(map(str, self.shape)) or "()"

    def call(self, function: str, arguments: str, implied: Any = torch.float32) -> str:
        wanted = {
            f"dtype={self.dtype}": self.dtype != implied,
            f'device="{self.device}"': self.device != "cpu",
            "requires_grad=True": self.gradient,
        }
        return f"torch.{function}({', '.join([arguments, *filter(wanted.get, wanted)])})"

    def full(self, value: Any) -> str:
        if value in (0, 1):
            return self.call("ones" if value else "zeros", self.sizes)
        return self.call("full", f"{self.shape}, {number(value)}", torch.tensor(value).dtype)

    def described(self) -> list[str]:
        filler = "randn" if self.dtype in _DRAWN else "zeros"
        dense = [math.prod(self.shape[at + 1 :]) for at in range(len(self.shape))]
        ways = [self.call(filler, self.sizes)]
        if all(self.shape) and any(size > 1 and a != b for size, a, b in zip(self.shape, self.strides, dense)):
            span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))
            strided = f"{self.call(filler, str(span))}.as_strided({self.shape}, {self.strides})"
            ways.append(f"{strided}.detach().requires_grad_()" if self.gradient else strided)
        return ways


def described(tensor: Any, gradient: bool) -> list[str]:
    """For a tensor whose values are unknown. There is no way where its size depends on data."""
    layout = Layout(tensor, gradient)
    return [] if None in (*layout.shape, *layout.strides) else layout.described()


class Recorder:
    def __init__(self) -> None:
        self.room = MOST_BYTES
        self.files: dict[str, bytes] = {}

    def recorded(self, name: str, tensor: Any, gradient: bool) -> list[str]:
        layout, tensor = Layout(tensor, gradient), tensor.detach()
        plain, *strided = layout.described()
        if not tensor.numel():
            return [plain]
        ways = [layout.full(1), plain, *strided]
        if tensor.is_floating_point():
            wide = tensor.double().flatten()
            extreme = wide[wide.abs().nan_to_num(math.inf, math.inf).argmax()].item()
            if not abs(extreme) < LARGE_VALUE or bool((wide == extreme).all()):
                ways.append(layout.full(extreme))
            sizes = wide.abs()[wide != 0]
            if len(sizes) and sizes.min() * len(sizes) < TINY_SHARE * sizes.median():
                ways.append(layout.full(wide[wide != 0][sizes.argmin()].item()))
            is_constant = bool((wide == extreme).all() or wide.isnan().all())
        elif not tensor.is_complex():
            low, high = int(tensor.min()), int(tensor.max())
            ways += [layout.full(low), layout.full(high)]
            is_constant = low == high
            if not is_constant and high < 2**62:
                ways.append(layout.call("randint", f"{low}, {high + 1}, {layout.shape}", torch.int64))
        else:
            is_constant = False
        if not is_constant or strided:
            ways += self.exact(name, tensor, layout, bool(strided))
        return [way for at, way in enumerate(ways) if way not in ways[at + 1 :]]

    def exact(self, name: str, tensor: Any, layout: Layout, is_strided: bool) -> list[str]:
        if tensor.numel() <= FEW_NUMBERS and not is_strided and not tensor.is_complex():
            return [layout.call("tensor", number(tensor.tolist()), torch.tensor(tensor.tolist()).dtype)]
        size = tensor.numel() * tensor.element_size()
        if size > self.room // 4:  # One large weight must not crowd out all the values after it.
            return []
        self.room -= size
        torch.save(tensor.clone(), saved := io.BytesIO())
        self.files[f"{name}.pt"] = saved.getvalue()
        loaded = f'torch.load("{name}.pt")' if layout.device == "cpu" else f'torch.load("{name}.pt", "{layout.device}")'
        return [f"{loaded}.requires_grad_()" if layout.gradient else loaded]


def span(tensor: Any) -> int | None:
    """How many bytes of its storage lie up to its last element. None where that depends on data."""
    layout, offset = Layout(tensor, False), concrete(tensor.storage_offset())
    if None in (*layout.shape, *layout.strides, offset) or not all(layout.shape):
        return None
    last = offset + sum((size - 1) * stride for size, stride in zip(layout.shape, layout.strides))
    return int((last + 1) * tensor.element_size())


def view_of(name: str, shape: tuple[int, ...], dtype: Any, tensor: Any) -> str:
    """The tensor as a view of a dense one, which has this name, shape and type and starts their common storage."""
    layout, offset = Layout(tensor, False), concrete(tensor.storage_offset())
    is_alike = layout.shape == shape and dtype.itemsize == tensor.element_size() and len(layout.described()) == 1
    source = name if is_alike else f"{name}.flatten()"
    source += "" if tensor.dtype == dtype and not is_alike else f".view({tensor.dtype})"
    return source if is_alike and not offset else f"{source}.as_strided({layout.shape}, {layout.strides}, {offset})"
