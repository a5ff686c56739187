"""Hooks in torch.compile: how far a compilation gets, and the graph that a back end fails on.

Setting: `eager` makes `torch.compile` change nothing.
"""

from __future__ import annotations

import ast
import contextlib
import os
import re
from typing import TYPE_CHECKING, Any

import torch
from torch._dynamo import output_graph, trace_rules
from torch._inductor.graph import GraphLowering

from ...python.drivers.probe_values import Unwritable, Writer

if TYPE_CHECKING:
    from ...python.drivers.probe import Probe

_VARIABLE = re.compile(r"(?<![\w.])\w+\b(?! ?=[^=])")  # a word that is no attribute and no keyword
# What Dynamo puts around an input's own name, as in `l_self_modules_norm_parameters_weight_`.
_HOLDER = re.compile(r"^[lg]_(?:.*_(?:modules|buffers|parameters)_)?(?:self_)?|_$")


def install(probe: Probe) -> None:
    if probe.settings.get("eager"):
        os.environ["TORCHDYNAMO_DISABLE"] = "1"
        torch._dynamo.config.disable = True
        return
    compile_, call_backend, generate = torch.compile, output_graph.OutputGraph.call_user_compiler, GraphLowering.codegen
    options: dict[str, Any] = {}

    def remember(*args: Any, **kwargs: Any) -> Any:
        options.update(kwargs)
        return compile_(*args, **kwargs)

    def captured(self: Any, module: Any, *args: Any) -> Any:
        probe.reach("captured")
        graph = None
        with contextlib.suppress(Exception):  # now, since the back end changes it
            graph = describe(module, options) if probe.tracing else None
        probe.write("graph", graph)
        compiled = call_backend(self, module, *args)
        probe.write("graph", None)
        return compiled

    def lowered(self: Any) -> Any:
        probe.reach("lowered")
        return generate(self)

    output_graph.OutputGraph.call_user_compiler, GraphLowering.codegen = captured, lowered
    if probe.tracing:
        torch.compile = remember
        with contextlib.suppress(AttributeError):  # Dynamo must not take the tracer for the program
            trace_rules.SKIP_DIRS.append(os.path.abspath(f"{__file__}/../../.."))
            trace_rules._recompile_re()


def describe(module: Any, options: dict[str, Any]) -> dict[str, Any]:
    code = module.graph.python_code("self")
    function = next(node for node in ast.parse(code.src).body if isinstance(node, ast.FunctionDef))
    assignments = (node for node in reversed(function.body) if isinstance(node, ast.Assign))
    sources = {getattr(n.targets[0], "id", ""): ast.get_source_segment(code.src, n.value) or "" for n in assignments}
    writer = Writer({"torch": torch})
    names: dict[str, str] = {}
    nodes, outputs = [], []
    for node in module.graph.nodes:
        if node.op == "output":
            outputs = [names[source.name] for source in node.all_input_nodes]
            continue
        given = node.op in ("placeholder", "get_attr")
        short = _HOLDER.sub("", node.name) if given else node.name
        free = short.isidentifier() and short not in (*names.values(), *sources, *code.globals)
        names[node.name] = short if free else node.name
        source = "" if given else _VARIABLE.sub(lambda word: names.get(word[0], word[0]), sources[node.name])
        target = str(getattr(node.target, "__name__", node.target))
        nodes.append([names[node.name], source, example(writer, node), target])
    header = ["import torch", "from math import inf, nan"]
    for name, value in code.globals.items():
        with contextlib.suppress(Unwritable):
            header += [f"{name} = {writer.write(value)}"] if name not in ("torch", "inf", "nan") else []
    header += ["torch.set_grad_enabled(False)"] * (not torch.is_grad_enabled())
    compiler = f"torch.compile({', '.join(filter(None, ['forward', writer.arguments((), options)]))})"
    return {"header": writer.code("\n".join(header)), "compiler": compiler, "nodes": nodes, "outputs": outputs}


def example(writer: Writer, node: Any) -> str:
    value = node.meta.get("example_value")
    if isinstance(value, torch.SymInt):
        return str(value.node.hint or "")
    if not isinstance(value, torch.Tensor):
        return ""

    def concrete(sizes: Any) -> list[int]:
        return [size.node.hint if isinstance(size, torch.SymInt) else size for size in sizes]  # `int` would add a guard

    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        like = torch.empty_strided(concrete(value.shape), concrete(value.stride()), dtype=value.dtype, device="meta")
        return writer.tensor(like.requires_grad_(value.requires_grad), value.device.type)
