"""Describes an FX graph node by node, each with its source code and the values that can stand for it."""

from __future__ import annotations

import contextlib
import keyword
import math
import operator
import re
import traceback
from collections import Counter
from typing import Any

import torch

from .compare_eager import Eager, copies
from .probe_calls import FLEX_IMPORT, Unwritable, is_flex_attention, literal, node_source
from .probe_tensors import Recorder, concrete, described, number

# Dynamo puts these words around an input's own name, as in `l_self_modules_norm_parameters_weight_`.
_HOLDER = re.compile(r"^[lg]_(?:.*_(?:modules|buffers|parameters)_)?(?:self_)?|_$")
_TAKEN = ("torch", "math", "forward", "run", "function", "result", "self", "slice", "Model", "flex_attention")
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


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


def subgraph(node: Any) -> Any:
    """The graph that a node stands for, if it is a function that a higher-order op gets."""
    found = operator.attrgetter(node.target)(node.graph.owning_module) if node.op == "get_attr" else None
    return found.graph if isinstance(found, torch.fx.GraphModule) else None


class Describer:
    def __init__(self) -> None:
        self.entries: dict[Any, dict[str, Any]] = {}
        self.taken, self.repeats = set(_TAKEN), Counter(_TAKEN)
        self.sizes: dict[str, str] = {}  # Each symbolic size has the source that reads it from a tensor.
        self.imports: list[str] = []

    def new_name(self, node: Any) -> str:
        name = _HOLDER.sub("", node.name) if node.op in ("placeholder", "get_attr") else node.name
        name = name if name.isidentifier() and not keyword.iskeyword(name) else node.name
        self.repeats[name] += 1
        name = name if self.repeats[name] == 1 else f"{name}_{self.repeats[name]}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def name_of(self, node: Any) -> str:
        entry = self.entries[node]
        if not (entry["code"] or entry["values"]) or node.target is operator.setitem:
            raise Unwritable
        return str(entry["name"])

    def add(self, node: Any, is_differentiated: bool) -> None:
        value, code, name = example(node), "", self.new_name(node)
        is_tensor = isinstance(value, torch.Tensor) and value.layout == torch.strided
        gradient = is_tensor and value.requires_grad and is_differentiated
        values = described(value, gradient) if is_tensor else []
        numbers = value if isinstance(value, (tuple, list)) else [value]
        if numbers and all(isinstance(each, (int, *_SYMBOLS)) and concrete(each) is not None for each in numbers):
            values = [str(tuple(map(concrete, value)) if value is numbers else concrete(value))]
        dynamic = [at for at, size in enumerate(value.shape if is_tensor else ()) if is_symbolic(size)]
        if node.op == "placeholder":
            self.sizes.update({str(value.shape[at]): f"{name}.size({at})" for at in dynamic})
            code = self.sizes.get(str(value), "") if isinstance(value, torch.SymInt) else ""
        elif node.op in ("call_function", "call_method") and node.target is not torch._C._log_api_usage_once:
            with contextlib.suppress(Unwritable):
                for function, closure in self.functions_of(node):
                    name_inside, source = self.definition(function, [literal(each, self.name_of) for each in closure])
                    # It moves to just before its use, and so behind all that it reads.
                    self.entries[function] = {**self.entries.pop(function), "name": name_inside, "code": source}
                code = "" if is_wrapped_number(node) else node_source(node, self.name_of)
        self.entries[node] = {
            "name": name,
            "code": code,
            "values": values,
            "has_result": node.target is not operator.setitem and not subgraph(node),
            "is_tensor": is_tensor,
            "dynamic": dynamic,
            "gradient": gradient,
            "fx": [node.name, origin(node), str(getattr(node.target, "__name__", node.target)).partition(".")[0]],
        }

    def functions_of(self, node: Any) -> list[tuple[Any, Any]]:
        """The subgraphs that a node calls. Each has the values that its last inputs were in the program's closure."""
        if is_flex_attention(node):
            self.imports = [FLEX_IMPORT]
            return [(node.args[3], node.args[7]), (node.args[4][-1], node.args[8])]
        return [(each, ()) for each in node.all_input_nodes if subgraph(each)]

    def definition(self, function: Any, closure: list[str]) -> tuple[str, str]:
        """The name and the `def` of a subgraph."""
        *nodes, last = subgraph(function).nodes
        inputs = [node for node in nodes if node.op == "placeholder"]
        parameters = inputs[: len(inputs) - len(closure)]
        names = {node: self.new_name(node) for node in parameters}
        names.update(zip(inputs[len(parameters) :], closure))
        body = []
        for node in nodes[len(inputs) :]:
            if node.op == "get_attr" and not subgraph(node):
                raise Unwritable
            if node.op != "get_attr":
                for inner, values in self.functions_of(node):
                    names[inner], source = self.definition(inner, [literal(each, names.get) for each in values])
                    body += source.splitlines()
                names[node] = self.new_name(node)
                body.append(f"{names[node]} = " * bool(node.users) + node_source(node, names.get))
        name = self.new_name(function)
        head = f"def {name}({', '.join(names[node] for node in parameters)}):"
        return name, "\n    ".join([head, *body, f"return {literal(last.args[0], names.get)}"])


def describe(graph: Any) -> dict[str, Any]:
    """The fields of `reducer.contracts.graphs.Graph`. A node that cannot be written can still stand as an input."""
    *nodes, last = graph.nodes
    describer = Describer()
    is_differentiated = any(getattr(example(node), "requires_grad", False) for node in last.all_input_nodes)
    # A symbolic size is an input that comes before its tensor. Here it is read from that tensor, so it comes after.
    for node in sorted(nodes, key=lambda node: node.op != "placeholder" or isinstance(example(node), _SYMBOLS)):
        describer.add(node, is_differentiated)
    entries = describer.entries
    outputs = [entries[node]["name"] for node in last.all_input_nodes]
    symbolic = any(entry["dynamic"] or isinstance(example(node), _SYMBOLS) for node, entry in entries.items())
    return {"nodes": list(entries.values()), "outputs": outputs, "symbolic": symbolic, "settings": describer.imports}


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
        if entry and not subgraph(node):
            changed = any(old is not None and each._version != old for each, old in zip(read, versions))
            entry["mutates"] = changed or not entry["has_result"] or (entry["fx"][2].endswith("_") and bool(read))
            if entry["is_tensor"]:
                entry["values"] = self.recorder.recorded(entry["name"], result, entry["gradient"])
                entry["has_nan"] = bool(result.isnan().any())
            elif type(result) in (int, float, bool):
                entry["values"] = [number(result) if math.isfinite(result) else f'float("{result}")']
        return result
