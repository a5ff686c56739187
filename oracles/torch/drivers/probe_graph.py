"""Writes an FX graph as source code, with the settings under which it was compiled."""

from __future__ import annotations

import contextlib
import importlib
import keyword
import math
import operator
import re
import traceback
import warnings
from collections import Counter
from typing import Any

import torch
from torch.fx.graph import inplace_methods, magic_methods

from .compare_eager import Eager, copies
from .probe_tensors import Recorder, concrete, described, number

# Dynamo puts these words around an input's own name, as in `l_self_modules_norm_parameters_weight_`.
_HOLDER = re.compile(r"^[lg]_(?:.*_(?:modules|buffers|parameters)_)?(?:self_)?|_$")
_TAKEN = ("torch", "math", "forward", "run", "function", "result", "self", "slice", "Model")
_HOMES = ("torch", "torch.nn.functional", "torch.linalg", "torch.special", "torch.fft", "torch.amp", "torch._C", "math")
_CONFIGS = ("torch._dynamo.config", "torch._functorch.config", "torch._inductor.config")
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


class Unwritable(Exception):
    pass


def literal(value: Any, names: Any = None) -> str:
    """`names` gives the source of a node or a tensor."""
    if isinstance(value, (torch.fx.Node, torch.Tensor)) and names:
        return str(names(value))
    if isinstance(value, (list, tuple)):
        items = ", ".join(literal(item, names) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item, names)}" for key, item in value.items()) + "}"
    if isinstance(value, slice):
        return f"slice{literal((value.start, value.stop, value.step), names)}"
    if isinstance(value, torch.device):
        return repr(value.type)
    plain = (type(None), type(...), int, float, complex, str, torch.dtype, torch.layout, torch.memory_format)
    if not isinstance(value, plain):
        raise Unwritable
    return "..." if value is ... else number(value)


def subscript(index: Any, names: Any) -> str:
    if isinstance(index, tuple) and len(index) > 1:
        return ", ".join(subscript(part, names) for part in index)
    if not isinstance(index, slice):
        return literal(index, names)
    parts = ("" if part is None else literal(part, names) for part in (index.start, index.stop, index.step))
    return re.sub(r"(:.*):$", r"\1", ":".join(parts))


def public_name(function: Any) -> str:
    if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        if str(function).partition(".")[0] not in ("aten", "prims", "quantized", "quantized_decomposed"):
            raise Unwritable  # The program or a library registered it.
        return f"torch.ops.{function}"
    name = getattr(function, "__name__", "")
    for home in (*_HOMES, getattr(function, "__module__", None) or ""):
        for short in (name, name.partition("_")[2]):  # `torch.linalg.norm` calls itself `linalg_norm`.
            with contextlib.suppress(ImportError, ValueError):
                is_known = home.partition(".")[0] in ("torch", "math")
                if is_known and getattr(importlib.import_module(home), short, None) is function:
                    return f"{home}.{short}"
    raise Unwritable


def call_source(target: Any, args: Any, kwargs: Any, names: Any) -> str:
    """A target that is a string is a method of the first argument. An assignment to an element is a statement."""
    if target in (operator.getitem, operator.setitem):
        element = f"{literal(args[0], names)}[{subscript(args[1], names)}]"
        return element if target is operator.getitem else f"{element} = {literal(args[2], names)}"
    given = [literal(each, names) for each in args] + [f"{key}={literal(v, names)}" for key, v in kwargs.items()]
    if isinstance(target, str):
        return f"{given[0]}.{target}({', '.join(given[1:])})"
    if target is getattr:
        return f"{given[0]}.{args[1]}"
    if getattr(target, "__module__", "") == "_operator":
        name = target.__name__
        if name in magic_methods:
            return str(magic_methods[name].format(*(f"({each})" for each in given)))
        if name in inplace_methods:
            return f"{given[0]}.__{name}__({given[1]})"
    return f"{public_name(target)}({', '.join(given)})"


def example(node: Any) -> Any:
    return node.meta.get("example_value", node.meta.get("val"))


def origin(node: Any) -> str:
    """The call in the user's code that a node came from. The graphs that are derived from Dynamo's keep it."""
    stack = node.meta.get("source_fn_stack") or node.meta.get("fwd_source_fn_stack")
    return str(stack[-1][0]) if stack else ""


def blamed(error: BaseException) -> list[str]:
    """The origins of the nodes that the compiler was working on, from the innermost frame that holds any."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        held = dict(frame.f_locals)
        values = [held["n"]] if frame.f_code.co_name == "run_node" and "n" in held else held.values()
        if origins := {origin(node) for value in values for node in nodes_in(value)} - {""}:
            return sorted(origins)
    return []


def nodes_in(value: Any) -> list[Any]:
    """The FX nodes behind a node, a pattern's match, or a node of Inductor's scheduler."""
    kinds = {kind.__name__ for kind in type(value).__mro__ if kind.__module__.startswith("torch.")}
    with contextlib.suppress(AttributeError):
        if "BaseSchedulerNode" in kinds:
            return [node for part in value.get_nodes() for node in part.node.get_origins()]
        if "Match" in kinds:
            return list(value.nodes)
    return [value] if isinstance(value, torch.fx.Node) else []


def is_wrapped_number(node: Any) -> bool:
    """Dynamo passes a float that varies as a tensor, and the graph's first act is to take the float out again."""
    argument = node.args[0].meta.get("grapharg") if node.target == "item" else None
    return bool(getattr(argument, "pass_arg_as_tensor", False))


def describe(graph: Any) -> dict[str, Any]:
    """The fields of `reducer.contracts.graphs.Graph`. A node that cannot be written can still stand as an input."""
    entries: dict[Any, dict[str, Any]] = {}
    taken, sizes, repeats = set(_TAKEN), {}, Counter(_TAKEN)

    def name_of(node: Any) -> str:
        if not (entries[node]["code"] or entries[node]["values"]) or not entries[node]["has_result"]:
            raise Unwritable
        return str(entries[node]["name"])

    *nodes, last = graph.nodes
    is_differentiated = any(getattr(example(node), "requires_grad", False) for node in last.all_input_nodes)
    # A symbolic size is an input that comes before its tensor. Here it is read from that tensor, so it comes after.
    for node in sorted(nodes, key=lambda node: node.op != "placeholder" or isinstance(example(node), _SYMBOLS)):
        value, code = example(node), ""
        name = _HOLDER.sub("", node.name) if node.op in ("placeholder", "get_attr") else node.name
        name = name if name.isidentifier() and not keyword.iskeyword(name) else node.name
        repeats[name] += 1
        name = name if repeats[name] == 1 else f"{name}_{repeats[name]}"
        while name in taken:
            name += "_"
        taken.add(name)
        is_tensor = isinstance(value, torch.Tensor) and value.layout == torch.strided
        gradient = is_tensor and value.requires_grad and is_differentiated
        values = described(value, gradient) if is_tensor else []
        numbers = value if isinstance(value, (tuple, list)) else [value]
        if numbers and all(isinstance(each, (int, *_SYMBOLS)) and concrete(each) is not None for each in numbers):
            values = [str(tuple(map(concrete, value)) if value is numbers else concrete(value))]
        dynamic = [at for at, size in enumerate(value.shape if is_tensor else ()) if is_symbolic(size)]
        if node.op == "placeholder":
            sizes.update({str(value.shape[at]): f"{name}.size({at})" for at in dynamic})
            code = sizes.get(str(value), "") if isinstance(value, torch.SymInt) else ""
        elif node.op in ("call_function", "call_method") and node.target is not torch._C._log_api_usage_once:
            with contextlib.suppress(Unwritable):
                code = "" if is_wrapped_number(node) else call_source(node.target, node.args, node.kwargs, name_of)
        entries[node] = {
            "name": name,
            "code": code,
            "values": values,
            "has_result": node.target is not operator.setitem,
            "is_tensor": is_tensor,
            "dynamic": dynamic,
            "gradient": gradient,
            "fx": [node.name, origin(node), str(getattr(node.target, "__name__", node.target)).partition(".")[0]],
        }
    outputs = [entries[node]["name"] for node in last.all_input_nodes]
    symbolic = any(entry["dynamic"] or isinstance(example(node), _SYMBOLS) for node, entry in entries.items())
    return {"nodes": list(entries.values()), "outputs": outputs, "symbolic": symbolic}


def is_symbolic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


class Recording(Eager):
    """Runs a graph in eager mode, and puts each node's real value and its effects into the graph's description."""

    def __init__(self, module: Any, description: dict[str, Any]) -> None:
        super().__init__(module)
        self.entries, self.recorder = {entry["fx"][0]: entry for entry in description["nodes"]}, Recorder()

    def record(self, inputs: Any) -> None:
        with contextlib.suppress(Exception):  # The nodes before a failing one still have their values.
            self.run(*copies(inputs))

    def run_node(self, node: Any) -> Any:
        read = [self.env[each] for each in node.all_input_nodes if isinstance(self.env[each], torch.Tensor)]
        versions = [None if each.is_inference() else each._version for each in read]
        result, entry = super().run_node(node), self.entries.get(node.name)
        if entry:
            changed = any(old is not None and each._version != old for each, old in zip(read, versions))
            entry["mutates"] = changed or not entry["has_result"] or (entry["fx"][2].endswith("_") and bool(read))
            if entry["is_tensor"]:
                entry["values"] = self.recorder.recorded(entry["name"], result, entry["gradient"])
                entry["has_nan"] = bool(result.isnan().any())
            elif type(result) in (int, float, bool):
                entry["values"] = [number(result) if math.isfinite(result) else f'float("{result}")']
        return result


def configuration() -> dict[str, str]:
    """Each of torch's settings that can be written down, as the statement that sets it."""
    found = {}
    for name in _CONFIGS:
        module = importlib.import_module(name)
        for key in module._config:
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Reading a deprecated setting warns.
                found[f"{name}.{key}"] = f"{name}.{key} = {literal(getattr(module, key))}"
    for setter, getter in (
        ("set_default_dtype", torch.get_default_dtype),
        ("set_float32_matmul_precision", torch.get_float32_matmul_precision),
        ("use_deterministic_algorithms", torch.are_deterministic_algorithms_enabled),
        ("set_num_threads", torch.get_num_threads),
    ):
        with contextlib.suppress(RuntimeError):
            found[setter] = f"torch.{setter}({literal(getter())})"
    return found


def settings_since(start: dict[str, str]) -> list[str]:
    changed = [statement for key, statement in configuration().items() if start.get(key) != statement]
    imports = [f"import {name}" for name in _CONFIGS if any(line.startswith(name) for line in changed)]
    return imports + changed


def contexts() -> list[str]:
    """The context managers that are in force."""
    found = ["torch.inference_mode()"] if torch.is_inference_mode_enabled() else []
    found = found or ["torch.no_grad()"] * (not torch.is_grad_enabled())
    for device in ("cpu", "cuda"):
        if torch.is_autocast_enabled(device):
            found.append(f'torch.autocast("{device}", {torch.get_autocast_dtype(device)})')
    return found


def compile_options(back_end: Any) -> dict[str, str]:
    """The keywords of the call of torch.compile that made this back end."""
    options = {"dynamic": back_end.dynamic, **getattr(back_end, "kwargs", {})}
    if back_end.compiler_name != "inductor":
        options["backend"] = back_end.compiler_name
    options["options"] = getattr(back_end, "config", None) or options.get("options")
    with contextlib.suppress(Exception):
        options["fullgraph"] = torch._dynamo.symbolic_convert.InstructionTranslator.current_tx().one_graph or None
    written = {}
    for key, value in options.items():
        with contextlib.suppress(Unwritable):
            written.update({} if value is None else {key: literal(value)})
    return written
