"""Writes a script that holds one suspect kernel and its part of the reference, on seeded inputs.

While the process is still there, it also looks for a size at which that script passes, and makes its sizes small. No
code changes here, so whatever mends the kernel mends the script.
"""

from __future__ import annotations

import ast
import runpy
from typing import Any, Callable

import torch
from torch.utils._pytree import tree_flatten, tree_map

from ...common.drivers.comparer import distance
from ...python.drivers.probe_lifting import Lifter, lifted
from ...python.drivers.probe_source import integers, nearby_sizes, swapped
from ...python.drivers.probe_values import FEW_NUMBERS, Verbatim
from .probe_flow import Value
from .records import CutOut, Mend

KEPT_ERROR = 0.3  # Seeded inputs must show this share of the real error, so that it is not mere noise.
_MARK = "torch.manual_seed(0)\n"


class Cut:
    def __init__(self, suspect: Any, check: str, tolerances: dict[str, float]) -> None:
        self.suspect, self.check, self.tolerances = suspect, check, tolerances
        self.names: dict[str, Any] = {}
        launch, wrapper = suspect.launch, suspect.launch.wrapper
        given = {leaf for leaf in tree_flatten(wrapper.given)[0] if isinstance(leaf, Value)} if wrapper else set()
        result = wrapper and wrapper.result
        # The function around a launch works out the grid and the strides, so only through it can sizes change.
        is_whole = result and result.shape == suspect.written.shape and not distance(result.data, suspect.written)
        self.wrapper = wrapper if is_whole and given == set(launch.inputs) else None

    def tell(self, mend: Mend) -> None:
        real_error = distance(self.suspect.written, self.suspect.expected.to(self.suspect.written.device))
        for filler in (_normal, _scaled, _uniform):
            script = lifted(lambda lifter, filler=filler: self._script(lifter, filler))  # type: ignore[misc]
            if not script:
                return
            head, _, tail = str(script.text).rpartition(_MARK)
            if not self.names:
                with open("reducer_cut.py", "w", encoding="utf-8") as file:  # Triton reads a kernel from its file.
                    file.write(head)
                self.names = runpy.run_path("reducer_cut.py", run_name="reducer_cut")
            if (self._error(tail) or 0) > KEPT_ERROR * min(real_error, 1):
                CutOut(
                    head + _MARK + tail, script.facts, mend, None
                ).tell()  # Another size may fault and end this process.
                tail, swap = self._smaller(tail, _integers(head))
                CutOut(head + _MARK + tail, script.facts, mend, tuple(swap) if swap else None).tell()
                return

    def _script(self, lifter: Lifter, filler: Callable[[Any, str], str]) -> str:
        suspect, launch = self.suspect, self.suspect.launch
        lifter.reference("torch", torch)
        names = {**suspect.names, suspect.output: suspect.names.get(suspect.output, "out")}
        lines = [f"{name} = {_like(value, filler)}" for value, name in suspect.names.items()]
        lines += suspect.lines

        def named(leaf: Any) -> Any:
            if isinstance(leaf, Value) and leaf not in names:
                names[leaf] = f"spare{len(names)}"
            return Verbatim(names[leaf]) if isinstance(leaf, Value) else leaf

        if self.wrapper:
            given = tree_map(named, self.wrapper.given)
            lines.append(f"out = {lifter.call_of(self.wrapper.code, self.wrapper.namespace, given)}")
        else:
            arguments = lifter.arguments(*tree_map(named, (launch.args, launch.kwargs)))
            lines += (f"{name} = {_like(value, None)}" for value, name in names.items() if value not in suspect.names)
            lines.append(f"{lifter.function(launch.kernel)}[{lifter.write(launch.grid)}]({arguments})")
            lines.append(f"out = {names[suspect.output]}")
        wanted = suspect.expected.dtype
        cast = "" if suspect.written.dtype == wanted else ".float()" if wanted == torch.float32 else f".to({wanted})"
        compared = f"out{cast}, expected, {lifter.arguments((), self.tolerances)}"
        return _MARK + "\n".join([*lines, self.check.replace("$compared", compared, 1)]) + "\n"

    def _error(self, tail: str) -> float | None:
        """How wrong the kernel is in this script: 0 if its check passes, and None if it cannot be run."""
        names = dict(self.names)
        *body, _ = ast.parse(_MARK + tail).body
        try:
            exec(compile(ast.Module(body, []), "<cut>", "exec"), names)
            out, expected = names["out"].to(names["expected"].dtype), names["expected"]
            if out.shape != expected.shape or not expected.isfinite().all():
                return None
            return 0 if torch.allclose(out, expected, **self.tolerances) else distance(out, expected)
        except Exception:
            return None

    def _smaller(self, tail: str, taken: set[int]) -> tuple[str, list[int] | None]:
        """The script with small sizes, and a size in it with another at which it passes. `taken` are the kernel's."""

        def passes(text: str, old: int, new: int) -> bool:
            return self._error(_swapped(text, old, new)) == 0

        sizes = {size for value in self.suspect.names for size in value.shape}
        # A smaller tensor under a launch whose grid is written out would be overrun.
        nearby = ((old, new) for old, new in nearby_sizes(sizes) if self.wrapper or new > old)
        old, new = next(((old, new) for old, new in nearby if passes(tail, old, new)), (0, 0))
        if not old or not self.wrapper:
            return tail, [old, new] if old else None
        for size in sorted(sizes - {old, 1}):
            if self._error(single := _swapped(tail, size, 1)) and passes(single, old, new):
                tail = single
        tile = next((1 << bits for bits in range(3, (new - 1).bit_length()) if passes(tail, old, 1 << bits)), new)
        for size in (old % tile, old % tile + 1, old % tile + 2, 2 * tile):  # The remainder is the ragged last tile.
            if 2 < size < old and size not in taken | _integers(tail) and self._error(_swapped(tail, old, size)):
                return _swapped(tail, old, size), [size, tile]
        return tail, [old, new]


def _swapped(text: str, old: int, new: int) -> str:
    return ast.unparse(swapped(ast.parse(text), old, new)) + "\n"


def _integers(text: str) -> set[int]:
    return {node.value for node in integers(ast.parse(text))}


def _like(value: Value, filler: Callable[[Any, str], str] | None) -> str:
    """A tensor of this value's shape, strides and type. With no filler it is all zeros."""
    data = value.data
    options = "" if data.dtype == torch.float32 else f", dtype={data.dtype}"
    options += ', device="cuda"' if data.is_cuda else ""
    span = 1 + sum((size - 1) * stride for size, stride in zip(value.shape, value.strides))
    sizes = ", ".join(map(str, value.shape)) if value.is_dense else str(span)
    if not filler:
        made = f"torch.zeros({sizes or '()'}{options})"
    elif data.is_floating_point():
        made = filler(data.float(), f"({sizes or '()'}{options})")
    elif data.numel() <= FEW_NUMBERS and value.is_dense:
        return f"torch.tensor({data.tolist()}{options})"
    else:
        made = f"torch.randint({int(data.min())}, {int(data.max()) + 1}, ({sizes},){options})"
    return made if value.is_dense else f"({made}).as_strided({value.shape}, {value.strides})"


def _normal(data: Any, arguments: str) -> str:
    return f"torch.randn{arguments}"


def _scaled(data: Any, arguments: str) -> str:
    return f"torch.randn{arguments} * {float(data.std(unbiased=False)):.2g} + {float(data.mean()):.2g}"


def _uniform(data: Any, arguments: str) -> str:
    return f"torch.rand{arguments} * {float(data.max() - data.min()):.2g} + {float(data.min()):.2g}"
