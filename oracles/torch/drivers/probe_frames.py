"""Lifts the function in which Dynamo or torch.export stopped before it had a graph, and then its callers."""

from __future__ import annotations

import inspect
import traceback
from functools import partial
from types import CodeType, FrameType
from typing import Any, Callable, Iterator

import torch

from ...common.drivers.hooks import causes
from ...common.drivers.recorder import Program
from ...python.drivers.probe_lifting import Lifter, innermost_lifted
from ...python.drivers.probe_source import is_program
from ...python.drivers.probe_values import Unwritable
from .probe_settings import contexts, settings

Entry = Callable[[], "tuple[CodeType, dict[str, Any], dict[str, Any]]"]  # A function's code, globals and arguments.


def _frames(error: BaseException) -> list[FrameType]:
    """The innermost comes first."""
    return list(dict(step for cause in causes(error) for step in traceback.walk_tb(cause.__traceback__)))[::-1]


def _call(lifter: Lifter, entry: Entry) -> tuple[str, str, str]:
    """A call whose tensors are parameters: those parameters, the call, and their values."""
    lifter.reference("torch", torch)
    inputs = lifter.inputs = {}
    call = lifter.call_of(*entry())
    return ", ".join(inputs), call, "".join(f"{value}, " for value in inputs.values())


def where_dynamo_stopped(error: BaseException) -> Iterator[Program]:
    """Dynamo does not run the functions that it traces, but its own frames hold the arguments that they got."""
    frames = [(frame.f_code.co_name, frame.f_locals) for frame in _frames(error)]
    start = next(held for name, held in frames if name == "_compile" and "one_graph" in held)
    entries: list[Entry] = [partial(_inlined, held) for name, held in frames if name == "inline_call"]
    entries.append(lambda: (start["code"], start["globals"], start["locals"]))

    def write(entry: Entry, options: str, lifter: Lifter) -> str:
        parameters, call, values = _call(lifter, entry)
        within = f"with {', '.join(contexts())}: " if contexts() else ""
        lines = [*settings(), f"def traced({parameters}):", f"    return {call}"]
        return "\n".join([*lines, f"{within}torch.compile(traced{options})({values})"])

    ways = [", fullgraph=True" if start["one_graph"] else ""]
    if start["compile_id"].frame_compile_id:  # It may have been compiling for new sizes.
        ways.append(f"{ways[0]}, dynamic=True")
    return innermost_lifted([partial(write, entry, options) for options in ways] for entry in entries)


def _inlined(held: dict[str, Any]) -> tuple[CodeType, dict[str, Any], dict[str, Any]]:
    function = held["func"].get_function()
    if not is_program(function.__code__.co_filename):
        raise Unwritable
    named = {name: _value(each) for name, each in held["kwargs"].items()}
    given = inspect.getcallargs(function, *map(_value, held["args"]), **named)
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    return function.__code__, function.__globals__, {**{name: cell.cell_contents for name, cell in cells}, **given}


def _value(variable: Any) -> Any:
    """What one of Dynamo's variables stands for. A tensor is a fake one."""
    kinds = torch._dynamo.variables
    if not variable.is_realized():
        return variable.peek_value()
    variable = variable.realize()
    if isinstance(variable, (kinds.TensorVariable, kinds.SymNodeVariable)):
        return variable.as_proxy().node.meta["example_value"]
    if isinstance(variable, (kinds.ListVariable, kinds.TupleVariable)):
        return (list if isinstance(variable, kinds.ListVariable) else tuple)(map(_value, variable.items))
    if isinstance(variable, kinds.ConstDictVariable):
        return {_value(key.vt): _value(item) for key, item in variable.items.items()}
    return variable.value if hasattr(variable, "value") else variable.as_python_constant()


def where_export_stopped(error: BaseException) -> Iterator[Program]:
    """A frame's arguments are taken as they are now. One that the function has replaced is mostly of the same kind."""

    def as_module(frame: FrameType, lifter: Lifter) -> str:
        code = frame.f_code
        if code.co_name != "forward" or code.co_kwonlyargcount:
            raise Unwritable
        lifter.reference("torch", torch)
        receiver, *rest = (lifter.write(frame.f_locals[name]) for name in code.co_varnames[: code.co_argcount])
        return f"torch.export.export({receiver}, ({''.join(f'{each}, ' for each in rest)}))"

    def in_module(frame: FrameType, lifter: Lifter) -> str:
        parameters, call, values = _call(lifter, lambda: (frame.f_code, frame.f_globals, frame.f_locals))
        lines = ["class Model(torch.nn.Module):", f"    def forward(self, {parameters}):", f"        return {call}"]
        # Set in this way, a part can later become a plain function.
        lines += ["model = Model()", f"for at, part in enumerate([{', '.join(lifter.modules)}]):"]
        return "\n".join([*lines, "    setattr(model, f'part{at}', part)", f"torch.export.export(model, ({values}))"])

    frames = (frame for frame in _frames(error) if is_program(frame.f_code.co_filename))
    return innermost_lifted([partial(as_module, frame), partial(in_module, frame)] for frame in frames)
