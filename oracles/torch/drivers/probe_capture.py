"""A graph that has reached a back end, and the scripts that replay each way in which it can fail."""

from __future__ import annotations

import contextlib
import os
import re
import traceback
from dataclasses import replace
from typing import Any, Iterator

import torch

from ...common.drivers.comparer import Verdict
from ...common.drivers.hooks import causes
from ...common.drivers.recorder import Call, Program
from .compare_eager import Eager, Finding, communicates, copies, flattened, unnoticed
from .probe_calls import literal
from .probe_graph import describe, origin, subgraph
from .probe_settings import compile_options, contexts, settings
from .probe_tensors import Recorder
from .records import NOT_FINITE, TORCH, Graph
from .replay import Replay, programs


class Captured:
    def __init__(self, module: Any, back_end: Any, **fields: Any) -> None:
        self.module = flattened(module)
        graph, options = describe(self.module.graph), compile_options(back_end) if back_end else ()
        self.graph = replace(graph, options=options, settings=(*graph.settings, *settings()), contexts=contexts())
        self.graph = replace(self.graph, **fields)

    def programs(self, error: BaseException | None, inputs: Any = None, **changes: Any) -> Iterator[Program]:
        """For a crash. With the inputs of the call, they can have its values."""
        values = Values(self.module, self.graph, inputs)
        return programs(
            replace(blamed(values.described, error) if error else values.described, **changes), values.files
        )

    def wrong_programs(self, finding: Finding, inputs: Any) -> Iterator[Program]:
        values = Values(self.module, self.graph, inputs)
        nodes = values.described.nodes
        first = next((at for at, node in enumerate(nodes) if node.fx_name in finding.nodes), 0)
        # A value may have been right when it was made, and spoilt by a later node that changed it in place.
        suspects = [node.name for node in nodes[first:] if node.mutates and finding.part != "gradient"]
        if finding.part == "output":
            suspects.insert(0, nodes[first].name)
        use = "backward" if finding.part == "gradient" else "forward"
        for each in programs(replace(values.described, suspects=tuple(suspects), use=use, is_wrong=True), values.files):
            yield each._replace(facts=(f"In the original program, {finding}.", *each.facts))

    def record_nonfinite(self, outputs: Any, inputs: Any, is_compared: bool) -> None:
        """Some outputs are not finite. That is the compiler's doing unless eager mode makes such values too."""
        values = Values(self.module, self.graph, inputs)
        if any(node.has_nan for node in values.described.nodes if not node.code):
            return  # The NaN was made before this call, or the call has overwritten its own inputs.
        names = [getattr(node, "name", "") for node in list(self.module.graph.nodes)[-1].args[0]]
        lost = [name for name, got, eager in zip(names, outputs, values.outputs) if _is_finite(eager) > _is_finite(got)]
        if lost and not is_compared:
            finding = Finding(
                Verdict("finiteness", "a NaN or an infinity that eager mode lacks"), False, "output", lost
            )
            Call(TORCH, lambda _: self.wrong_programs(finding, inputs)).fail(AssertionError(), is_silent=True)
        elif values.first_nonfinite and not lost:
            Call(TORCH, lambda _: [values.first_nonfinite]).fail(AssertionError(NOT_FINITE), is_users_own=True)


class Values(Eager):
    """Runs a graph in eager mode, and puts each node's real value and its effects into the graph's description."""

    def __init__(self, module: Any, graph: Graph, inputs: Any) -> None:
        super().__init__(module)
        self.entries, self.recorder = {node.fx_name or node.name: node for node in graph.nodes}, Recorder()
        self.first_nonfinite: Any = None  # This is the script of the op that made the first NaN or infinity.
        self.outputs: Any = ()
        if inputs is not None and not communicates(module):
            # The nodes before a failing one still have their values.
            with contextlib.suppress(Exception), unnoticed(False):
                self.outputs = self.run(*copies(inputs))
        self.described, self.files = replace(graph, nodes=tuple(self.entries.values())), self.recorder.files

    def run_node(self, node: Any) -> Any:
        read = [self.env[each] for each in node.all_input_nodes if isinstance(self.env[each], torch.Tensor)]
        versions = [None if each.is_inference() else each._version for each in read]
        result, entry = super().run_node(node), self.entries.get(node.name)
        if not entry or subgraph(node):
            return result
        changed = any(old is not None and each._version != old for each, old in zip(read, versions))
        entry = replace(entry, mutates=changed or not entry.has_result or (entry.op.endswith("_") and bool(read)))
        if entry.is_tensor:
            values = self.recorder.recorded(entry.name, result, entry.gradient)
            entry = replace(entry, values=tuple(values), has_nan=bool(result.isnan().any()))
        elif type(result) in (int, float, bool):
            entry = replace(entry, values=(literal(result),))
        self.entries[node.name] = entry
        # An op that is given an infinity, as for a mask, is at fault only for a NaN.
        is_given = "inf" in entry.code or not all(map(_is_finite, read))
        is_source = entry.has_nan if is_given else not _is_finite(result)
        if is_source and read and not self.first_nonfinite and "empty" not in entry.op:
            self.first_nonfinite = self.alone(node, result)
        return result

    def alone(self, node: Any, result: Any) -> Program:
        """The script of one op. Where it works element by element, the one element that goes wrong will do."""
        entry, at = self.entries[node.name], int((~result.isfinite()).flatten().int().argmax())
        given = {each: self.env[each] for each in node.all_input_nodes}
        with contextlib.suppress(Exception):
            single = {
                each: value.expand(result.shape).flatten()[at : at + 1] if torch.is_tensor(value) else value
                for each, value in given.items()
            }
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), single.get)
            given = given if _is_finite(getattr(self, node.op)(node.target, args, kwargs)) else single
        recorder, inputs = Recorder(), [self.entries[each.name] for each in given]
        for at, (each, value) in enumerate(zip(inputs, given.values())):
            values = tuple(recorder.recorded(each.name, value, False)) if each.is_tensor else each.values
            inputs[at] = replace(each, code="", view="", values=values)
        replay = Replay.whole(Graph((*inputs, entry), compiler="none", is_nonfinite=True), recorder.files)
        places = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
        place = "".join(f" on line {line} of {os.path.basename(file)}" for file, line in places[-1:])
        place = place.replace(" of repro.py", " of the input")  # The sandbox knows a script by that name.
        fact = f"The first NaN or infinity comes from `{entry.op}`{place}, in eager mode too, with these values."
        return Program(replay.source or "", files=replay.files, facts=(fact,))


def _is_finite(value: Any) -> bool:
    return not torch.is_tensor(value) or bool(value.isfinite().all())


def blamed(graph: Graph, error: BaseException) -> Graph:
    """The graph with the nodes that the error points at: by their call, by their name in FX, or by their op."""
    said, origins = "\n".join(map(str, causes(error))), _origins(error)
    executing, ops = (
        set(re.findall(r"While executing %(\w+)", said)),
        set(re.findall(r"\b(?:aten|prims)[.:]+(\w+)", said)),
    )
    nodes = [node for node in graph.nodes if node.code]
    region = [node.name for node in nodes if node.origin in origins]
    named = [*(node.name for node in nodes if node.fx_name in executing), *(n.name for n in nodes if n.op in ops)]
    suspects = [*region, *named] if len(origins) == 1 else named
    return replace(graph, suspects=tuple(dict.fromkeys(suspects)), region=tuple(region))


def _origins(error: BaseException) -> set[str]:
    """The origins of the nodes that the compiler was working on, from the innermost frame that holds any."""
    for frame, _ in reversed([step for cause in causes(error) for step in traceback.walk_tb(cause.__traceback__)]):
        held = dict(frame.f_locals)
        values = [held["n"]] if frame.f_code.co_name == "run_node" and "n" in held else held.values()
        if origins := {origin(node) for value in values for node in _nodes_in(value)} - {""}:
            return origins
    return set()


def _nodes_in(value: Any) -> list[Any]:
    """The FX nodes behind a node, a pattern's match, or a node of Inductor's scheduler."""
    kinds = {kind.__name__ for kind in type(value).__mro__ if str(kind.__module__).startswith("torch.")}
    with contextlib.suppress(AttributeError):
        if "BaseSchedulerNode" in kinds:
            return [node for part in value.get_nodes() for node in part.node.get_origins()]
        if "Match" in kinds:
            return list(value.nodes)
    return [value] if "Node" in kinds and isinstance(value, torch.fx.Node) else []
