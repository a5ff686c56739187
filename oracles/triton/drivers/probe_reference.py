"""Finds the launch that disagrees with the program's own reference, and the part of that reference which it stands for.

A kernel and a hand-written reference are two programs, so their tensors are matched by value. A partner of a kernel's
input is a tensor with the same values in which no kernel had a part. The ops that lead from those partners to the
tensor nearest the kernel's output are that kernel's reference. A launch is a suspect if its reference, run on the
launch's own inputs, gives other values than it did.

With the setting `Locate`, suspects are cut out when the program's check fails. With `Mend`, one suspect's output is
overwritten by its reference's. The program must then pass its check, which proves that the suspect is the cause.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import re
from typing import Any, Iterator, Sequence

import torch
from torch.utils._pytree import tree_map

from ...common.drivers.comparer import SAME_VALUE, distance
from ...python.drivers.probe_checks import listeners
from ...python.drivers.probe_lifting import plain_function
from ...python.drivers.probe_source import evaluate, integers, nearby_sizes, source
from ...python.drivers.probe_values import Unwritable, Verbatim, Writer
from .probe_cut import Cut
from .probe_flow import Flow, Launch, Value
from .records import Locate, Mend, Swaps

MOST_OPS = 60  # A longer reference stands for more than one kernel.
MOST_LAUNCHES = 200  # Only so many of the last launches are looked at, since each is compared with many tensors.
MOST_SUSPECTS = 3  # Each costs a run of the whole input.
USUAL_TOLERANCE = 1e-2  # A product of floats may be rounded to ten bits.
_OPERATORS = {"matmul": "@", "mul": "*", "add": "+", "sub": "-", "div": "/", "pow": "**"}


class Suspect:
    def __init__(self, launch: Launch, output: Value, lines: list[str], names: dict[Value, str]) -> None:
        """`lines` compute `expected` from the launch's inputs, under these names. `output` is the written argument."""
        self.launch, self.output, self.lines, self.names = launch, output, lines, names
        self.unused = sum(not any(re.search(rf"= {name}\b", line) for line in lines) for name in names.values())
        self.rank = 0  # So many other ends of the reference lie nearer to what the kernel wrote.
        self.written = launch.outputs[output].data
        self.expected = replay(lines, {name: value.data for value, name in names.items()})

    def mend(self, launches: int) -> Mend:
        kernel, outputs = plain_function(self.launch.kernel).__name__, list(self.launch.outputs)
        inputs = tuple((self.names[value], value.shape) for value in self.launch.inputs)
        return Mend(kernel, inputs, outputs.index(self.output), tuple(self.lines), launches)


def follow_tensors() -> None:
    mend, wanted = Mend.given(), Locate.given()

    def overwrite(launch: Launch, outputs: list[Any]) -> None:
        if not mend:
            return
        if len(flow.launches) > mend.launches:  # The program has gone on past the check that failed.
            os._exit(0)
        shapes = [value.shape for value in launch.inputs]
        if plain_function(launch.kernel).__name__ == mend.kernel and shapes == [each for _, each in mend.inputs]:
            inputs = {name: value.data for (name, _), value in zip(mend.inputs, launch.inputs)}
            output = outputs[mend.output]
            output.detach().copy_(replay(mend.lines, inputs).reshape(output.shape))

    def locate(frame: Any, check: Any) -> None:
        if not wanted:
            return
        flow.is_paused = True
        tree = source(frame.f_code.co_filename).tree
        host = (node for node in tree.body if not getattr(node, "decorator_list", None))
        Swaps(tuple(nearby_sizes({each.value for node in host for each in integers(node)}))).tell()
        given = {each.arg: each.value for each in getattr(check, "keywords", ()) if each.arg in ("atol", "rtol")}
        tolerances = {name: evaluate(node, frame) for name, node in given.items()}
        # A reference that leaves out one of the kernel's inputs is most likely only a part of the true one.
        ranked = sorted(suspects(flow, tolerances), key=lambda suspect: (suspect.unused, suspect.rank))
        whole = [suspect for suspect in ranked if suspect.unused == ranked[0].unused]
        for suspect in list({tuple(each.lines): each for each in reversed(whole)}.values())[::-1][:MOST_SUSPECTS]:
            with contextlib.suppress(Exception):
                Cut(suspect, wanted.check, tolerances_for(suspect, tolerances)).tell(suspect.mend(len(flow.launches)))

    flow = Flow(overwrite)
    listeners.append(locate)
    flow.start()


def suspects(flow: Flow, tolerances: dict[str, float]) -> Iterator[Suspect]:
    by_size: dict[int, list[Value]] = {}
    for value in flow.values:
        if not value.from_kernel:
            by_size.setdefault(value.data.numel(), []).append(value)
    for launch in flow.launches[-MOST_LAUNCHES:]:
        for output in launch.outputs:
            # Its tensors may be gone, and an op may be one that cannot be written.
            with contextlib.suppress(Exception):
                for rank, suspect in enumerate(_paired(launch, output, by_size)):
                    suspect.rank = rank
                    written, allowed = suspect.written.to(suspect.expected.dtype), tolerances_for(suspect, tolerances)
                    if torch.allclose(written, suspect.expected, equal_nan=True, **allowed):
                        break
                    yield suspect


def tolerances_for(suspect: Suspect, given: dict[str, float]) -> dict[str, float]:
    """The check's own, or else ones that rounding stays within."""
    usual = USUAL_TOLERANCE if suspect.written.is_floating_point() else 0
    return {"atol": given.get("atol", usual), "rtol": given.get("rtol", usual)}


def replay(lines: Sequence[str], inputs: dict[str, Any]) -> Any:
    names = {"torch": torch, **{name: tensor.clone() for name, tensor in inputs.items()}}
    exec("\n".join(lines), names)
    return names["expected"]


def _paired(launch: Launch, output: Value, by_size: dict[int, list[Value]]) -> Iterator[Suspect]:
    """The launch with each likely end of its reference, the nearest first. A gross error may lie nearer a wrong end."""
    partners: dict[Value, Value] = {}
    for given in launch.inputs:
        errors = {
            other: distance(given.data.to(other.data.device), other.data)
            for other in by_size.get(given.data.numel(), ())
        }
        least = min(errors.values(), default=1.0)
        if least > SAME_VALUE:
            return  # The fault came earlier, or the reference takes another way.
        partners.update({other: given for other, error in errors.items() if error <= 2 * least + 1e-6})
    written, found = launch.outputs[output], []
    for end in by_size.get(written.data.numel(), ()):
        with contextlib.suppress(Unwritable):
            steps = _steps(end, partners, {})
            used = {partners[step] for step in steps if step in partners}
            found += (
                [(-len(used), distance(written.data.to(end.data.device), end.data), len(steps), list(steps))]
                if used and "empty" not in end.op
                else []
            )
    pairs = (*zip(inspect.signature(plain_function(launch.kernel)).parameters, launch.args), *launch.kwargs.items())
    parameters = {given: name for name, given in pairs if isinstance(given, Value)}
    names = {given: parameters.get(given, f"x{at}").replace("_ptr", "") for at, given in enumerate(launch.inputs)}
    if len({*names.values(), "torch", "expected", "out"}) < len(names) + 3:
        names = {given: f"x{at}" for at, given in enumerate(launch.inputs)}
    for *_, taken in sorted(found, key=lambda each: each[:3])[:MOST_SUSPECTS]:
        yield Suspect(launch, output, list(_lines(taken, partners, names, written.shape)), names)


def _steps(value: Value, partners: dict[Value, Value], steps: dict[Value, None]) -> dict[Value, None]:
    """The values from the partners to this one, each after those that it was made of."""
    if value not in steps:
        if value not in partners:
            if not value.function or "rand" in value.op or value.from_kernel or len(steps) > MOST_OPS:
                raise Unwritable
            for earlier in value.sources:
                try:
                    _steps(earlier, partners, steps)
                except RecursionError:
                    raise Unwritable from None
        steps[value] = None
    return steps


def _lines(steps: list[Value], partners: dict[Value, Value], inputs: dict[Value, str], shape: Any) -> Iterator[str]:
    writer, names = Writer({"torch": torch}), {step: Verbatim(f"t{at}") for at, step in enumerate(steps)}
    for step, name in names.items():
        if step in partners:
            given = partners[step]
            cast = ".float()" if step.dtype == torch.float32 else f".to({step.dtype})"
            reshaped = "" if step.shape == given.shape else f".reshape({step.shape})"
            yield f"{name} = {inputs[given]}{'' if step.dtype == given.dtype else cast}{reshaped}"
            continue
        args, kwargs = tree_map(lambda leaf: names[leaf] if isinstance(leaf, Value) else leaf, (step.args, step.kwargs))
        if step.op == "__setitem__":
            yield f"{name} = {args[0]}.clone()\n{name}[{writer.write(args[1])}] = {writer.write(args[2])}"
        else:
            yield f"{name} = {_call(writer, step, args, kwargs)}" + ("" if step.item is None else f"[{step.item}]")
    yield f"expected = {names[steps[-1]]}" + ("" if steps[-1].shape == shape else f".reshape({shape})")


def _call(writer: Writer, step: Value, args: Any, kwargs: dict[str, Any]) -> str:
    function, operator = step.function, _OPERATORS.get(step.op.strip("_") if step.op[0] == "_" else step.op)
    if operator and len(args) == 2 and not kwargs:
        return f"({writer.write(args[0])}) {operator} ({writer.write(args[1])})"
    if step.op == "__get__":
        return f"{args[0]}.{function.__self__.__name__}"
    if step.op == "__getitem__":
        return f"{args[0]}[{writer.write(args[1])}]"
    name = torch.overrides.resolve_name(function) or f"torch.{step.op}"
    if name.startswith("torch.Tensor.") or function is getattr(torch.Tensor, step.op, None):
        return f"{args[0]}.{step.op}({writer.arguments(args[1:], kwargs)})"
    return f"{name}({writer.arguments(args, kwargs)})"
