"""Writes a part of a captured graph as a script that compiles and uses it as the program did.

A node that is left out becomes an input of the script, with the value that it had or with one like it. The hooks write
the whole graph in this way, and the search its parts: a Replay is a `reducer.contracts.graphs.Graph`.
"""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Collection, Iterable, Iterator, Mapping

from ...common.drivers.recorder import Program
from .records import GRAPH_FILE, NOT_FINITE, Graph, Node, names_in

MOST_CALLS = 3  # CUDA graphs warm up in the first call, are recorded in the second, and are replayed in the third.
MOST_SUSPECTS = 4  # With more than these, halving finds the node sooner.
FEW_NODES = 32  # In a larger graph, a wrong output says little about the node that went wrong.
_ONE_RANK = 'torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)'
_REAL_VALUES = "The failure needs values that were recorded from the input."


def programs(graph: Graph, tensors: Mapping[str, bytes]) -> Iterator[Program]:
    """The scripts of a whole graph. Real values come last, so that they are kept only if made-up ones do not fail."""
    graphs = [graph]
    if graph.is_wrong and graph.use == "forward" and len(graph.nodes) > FEW_NODES:
        # With every node as an output, the next comparison names the first that differs. It may also undo a fusion.
        graphs.insert(0, replace(graph, outputs=tuple(node.name for node in graph.nodes if node.is_tensor)))
    real = [Replay.whole(each, tensors) for each in graphs]
    real += [each.all_dynamic() for each in real if each.marks]  # Only this makes a float symbolic.
    files, written = {**tensors, GRAPH_FILE: graph.encode().encode()}, set()
    for replay in (*(each.made_up() for each in real), *real):
        if replay.source and replay.source not in written:
            written.add(replay.source)
            yield Program(replay.source, files=files, facts=(_REAL_VALUES,) if replay.files else ())


@dataclass(frozen=True, eq=False)
class Replay:
    graph: Graph
    tensors: Mapping[str, bytes]  # These are the files of all recorded values.
    wanted: frozenset[str]
    chosen: Mapping[str, int] = field(default_factory=dict)  # Which of its values an input has, if not the truest.

    @classmethod
    def whole(cls, graph: Graph, tensors: Mapping[str, bytes]) -> Replay:
        return cls(graph, tensors, frozenset(node.name for node in graph.nodes))

    def keeping(self, names: Collection[str]) -> Replay:
        return replace(self, wanted=frozenset(names))

    def with_levels(self, levels: Mapping[str, int]) -> Replay:
        return replace(self, chosen={**self.chosen, **levels})

    def made_up(self) -> Replay:
        real = (node for node in self.inputs if self._value(node).startswith(("torch.load(", "torch.tensor(")))
        return self.with_levels({node.name: max(0, len(node.values) - 2) for node in real})

    def all_dynamic(self) -> Replay:
        return replace(self, graph=replace(self.graph, options=(*self.graph.options, "dynamic=True")))

    def plainer(self) -> Iterator[Replay]:
        unsplit = [replace(self, graph=replace(self.graph, is_split=False))] if self._is_split else []
        yield from (each.all_dynamic() for each in unsplit if self.marks)
        yield from unsplit
        if self.marks:
            yield self.all_dynamic()

    @property
    def marks(self) -> bool:
        """Whether each symbolic dimension is marked as such, because it was a recompilation that made it so."""
        graph = self.graph
        return graph.symbolic and graph.compiler == "compile" and "dynamic=" not in "".join(graph.options)

    @property
    def is_wrong(self) -> bool:
        return self.graph.is_wrong

    @property
    def suspects(self) -> list[tuple[str, ...]]:
        suspects = self.graph.suspects[:MOST_SUSPECTS]
        if self.is_wrong:  # A write in place does its harm together with the node whose value it spoils.
            return [suspects]
        return [*((each,) for each in suspects), self.graph.region or suspects[:1]]

    @cached_property
    def nodes(self) -> list[Node]:
        """The wanted nodes, and those that they read for which no value can stand."""
        kept: list[Node] = []
        needed: set[str] = set()
        for node in reversed(self.graph.nodes):
            # A size that is passed in as a plain number would be static, unless everything is dynamic.
            is_irreplaceable = not node.values or (self.marks and not node.is_tensor)
            if node.code and (node.name in self.wanted or (node.name in needed and is_irreplaceable)):
                kept.append(node)
                needed |= node.reads
        return kept[::-1]

    @cached_property
    def inputs(self) -> list[Node]:
        outside = self._needed - {node.name for node in self.nodes}
        return [node for node in self.graph.nodes if node.name in outside]

    @property
    def levels(self) -> dict[str, int]:
        return {node.name: self._level(node) for node in self._made}

    @cached_property
    def files(self) -> dict[str, bytes]:
        named = {f"{node.name}.pt": self._value(node) for node in self._made}
        return {name: self.tensors[name] for name, value in named.items() if f'"{name}"' in value}

    @cached_property
    def source(self) -> str | None:
        graph = self.graph
        if not self.nodes or (graph.use != "forward" and not (self._results and self._leaves)):
            return None
        if not all(node.values for node in self._made):
            return None
        lines = ["import math", "import torch"] if "math" in self._needed else ["import torch"]
        lines += graph.settings
        if graph.compiler == "none":
            lines += [*self._assignments(), *self._in_context(*self._statements())]
        elif graph.compiler == "export":
            lines += self._exported()
        else:
            lines += [*self._definition(), *(self._compared() if graph.is_wrong else self._used())]
        if graph.is_nonfinite:
            lines.append(f'assert {self._results[-1]}.isfinite().all(), "{NOT_FINITE}"')
        if graph.fails_running and self._uses_gpu:  # A fault on a GPU shows only once the program waits for it.
            lines.append("torch.cuda.synchronize()")
        return "\n".join(lines)

    @cached_property
    def _needed(self) -> frozenset[str]:
        return frozenset(name for node in self.nodes for name in node.reads)

    @cached_property
    def _made(self) -> list[Node]:
        """The inputs, after any tensors of which they are views."""
        viewed = {name for node in self.inputs if self._level(node) == len(node.values) for name in names_in(node.view)}
        return list(dict.fromkeys([*(node for node in self.graph.nodes if node.name in viewed), *self.inputs]))

    @cached_property
    def _results(self) -> list[str]:
        ends = [n for n in self.nodes if n.has_result and (n.name in self.graph.outputs or n.name not in self._needed)]
        if self.graph.use != "forward":
            return [node.name for node in ends if node.gradient]
        if not (self.is_wrong and self._mutates):
            return [node.name for node in ends]
        # Any input may have been written to, so all are returned, and a write to one is no result of its own.
        given = {node.name for node in self.inputs}
        made = [node.name for node in ends if not (node.mutates and node.reads <= {*given, "torch"})]
        return made + [node.name for node in self.inputs if node.is_tensor]

    @property
    def _mutates(self) -> bool:
        return any(node.mutates for node in self.nodes)

    @property
    def _is_split(self) -> bool:
        return self.graph.is_split and not self.is_wrong and any(node.is_parameter for node in self.inputs)

    @property
    def _uses_gpu(self) -> bool:
        return any('"cuda"' in self._value(node) for node in self._made)

    @property
    def _leaves(self) -> list[str]:
        return [node.name for node in self.inputs if node.gradient]

    @property
    def _names(self) -> str:
        return ", ".join(node.name for node in self.inputs)

    @property
    def _values(self) -> str:
        return "".join(f"{self._value(node)}, " for node in self.inputs)

    def _level(self, node: Node) -> int:
        return self.chosen.get(node.name, len(node.values) - (not node.view))

    def _value(self, node: Node) -> str:
        value = (*node.values, node.view)[self._level(node)]
        if node.is_parameter and self._is_split:
            return f"torch.nn.Parameter({value.replace(', requires_grad=True', '')})"
        return value

    def _statements(self) -> list[str]:
        named = {*self._needed, *self._results}
        return [f"{n.name} = {n.code}" if n.has_result and n.name in named else n.code for n in self.nodes]

    def _function(self, receiver: str = "") -> list[str]:
        body, results = self._statements(), self._results
        if results == [self.nodes[-1].name]:
            body[-1] = f"return {self.nodes[-1].code}"
        elif results:
            body.append(f"return {', '.join(results)}")
        return [f"def forward({receiver}{self._names}):", *_indented(body)]

    def _definition(self) -> list[str]:
        if self._is_split:  # The buckets are made of the graph's inputs. The module only needs some parameter.
            return ["class Model(torch.nn.PReLU):", *_indented(self._function("self, ")), _ONE_RANK]
        return self._function()

    @property
    def _compiled(self) -> str:
        function = "torch.nn.parallel.DistributedDataParallel(Model())" if self._is_split else "forward"
        return f"torch.compile({', '.join([function, *self.graph.options])})"

    def _assignments(self) -> list[str]:
        """Values may decide a failure that comes at run time, so random ones get a seed there."""
        lines = []
        for node in self._made:
            lines.append(f"{node.name} = {self._value(node)}")
            lines += [f"torch._dynamo.maybe_mark_dynamic({node.name}, {at})" for at in node.dynamic if self.marks]
        is_seeded = (self.is_wrong or self.graph.fails_running) and "torch.rand" in "".join(lines)
        has_weights = self.is_wrong and self.graph.use != "forward"
        return ["torch.manual_seed(0)", *lines] if is_seeded or has_weights else lines

    def _in_context(self, *lines: str) -> list[str]:
        return [f"with {', '.join(self.graph.contexts)}:", *_indented(lines)] if self.graph.contexts else list(lines)

    def _total(self, term: str) -> str:
        """The sum of a term over the results, in which `{0}` is one result."""
        if len(self._results) == 1:
            return f"{term.format('result')}.sum()"
        return f"sum({term.format('each')}.sum() for each in result)"

    def _used(self) -> list[str]:
        has_views = any(self._value(node) == node.view for node in self.inputs)
        if self.graph.use == "forward" and not (self.marks or self.graph.fails_running or has_views):
            return self._in_context(f"{self._compiled}({self._values})")
        lines = self._in_context(f"result = {self._compiled}({self._names})")
        if self.graph.use == "backward":
            lines.append(f"{self._total('{0}')}.backward()")
        elif self.graph.use == "double backward":
            slope = f"torch.autograd.grad({self._total('{0}')}, {self._leaves[0]}, create_graph=True)[0]"
            lines.append(f"{slope}.sum().backward()")
        calls = min(self.graph.calls, MOST_CALLS)
        return [*self._assignments(), *([f"for _ in range({calls}):", *_indented(lines)] if calls > 1 else lines)]

    def _compared(self) -> list[str]:
        more = ", equal_nan=True" if any(node.has_nan for node in self.nodes) else ""
        if self.graph.use == "forward" and not self._mutates:
            check = f"torch.testing.assert_close({self._compiled}({self._names}), forward({self._names}){more})"
            return [*self._assignments(), *self._in_context(check)]
        if self.graph.use == "forward":
            body = [*self._assignments(), *self._in_context(f"return function({self._names})")]
        else:
            body = [*self._assignments(), *self._in_context(f"result = function({self._names})")]
            # A plain sum would hide the gradient of anything that is normalised.
            device = ", device={0}.device" if self._uses_gpu else ""
            body.append(f"{self._total(f'({{0}} * torch.randn({{0}}.shape{device}))')}.backward()")
            body.append(f"return {', '.join(f'{name}.grad' for name in self._leaves)}")
        check = f"torch.testing.assert_close(run({self._compiled}), run(forward){more})"
        return ["def run(function):", *_indented(body), check]

    def _exported(self) -> list[str]:
        sizes = ("{" + ", ".join(f"{at}: torch.export.Dim.AUTO" for at in node.dynamic) + "}" for node in self.inputs)
        dynamic = f", dynamic_shapes=[{', '.join(sizes)}]" if any(node.dynamic for node in self.inputs) else ""
        call = self.graph.consumer.format(f"torch.export.export(Model(), ({self._names},){dynamic})")
        model = ["class Model(torch.nn.Module):", *_indented(self._function("self, "))]
        return [*model, *self._assignments(), *self._in_context(call.replace("(,)", "()"))]


def _indented(lines: Iterable[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]
