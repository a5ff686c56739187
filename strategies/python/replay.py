"""Writes a part of a captured graph as a script that compiles and uses it as the program did.

A node that is left out becomes an input of the script, with the value that it had or with one like it.
"""

import ast
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

from reducer.contracts.graphs import Graph, Node

from .script import parse

MOST_CALLS = 3  # CUDA graphs warm up in the first call, are recorded in the second, and are replayed in the third.


@cache
def reads(code: str) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(parse(code)) if isinstance(node, ast.Name))


@dataclass(frozen=True, eq=False)
class Replay:
    graph: Graph
    wanted: frozenset[str]
    chosen: Mapping[str, int] = field(default_factory=dict)  # Which of its values an input has, if not the truest.
    marks: bool = False  # Mark each symbolic dimension. Otherwise `dynamic=True` makes all of them symbolic.

    @cached_property
    def kept(self) -> list[Node]:
        """The wanted nodes, and those that they read for which no value can stand."""
        kept, needed = [], set[str]()
        for node in reversed(self.graph.nodes):
            # A size that is passed in as a plain number would be static, unless everything is dynamic.
            is_irreplaceable = not node.values or (self.marks and not node.is_tensor)
            if node.code and (node.name in self.wanted or (node.name in needed and is_irreplaceable)):
                kept.append(node)
                needed |= reads(node.code)
        return kept[::-1]

    @cached_property
    def inputs(self) -> list[Node]:
        outside = self._needed - {node.name for node in self.kept}
        return [node for node in self.graph.nodes if node.name in outside]

    def level(self, node: Node) -> int:
        return self.chosen.get(node.name, len(node.values) - 1)

    @cached_property
    def files(self) -> dict[str, bytes]:
        named = {f"{node.name}.pt": self._value(node) for node in self.inputs}
        return {name: self.graph.files[name] for name, value in named.items() if name in value}

    @cached_property
    def source(self) -> str | None:
        """None where these nodes cannot show the failure, as when a backward pass has nothing to go through."""
        graph = self.graph
        if not self.kept or (graph.use != "forward" and not (self._results and self._leaves)):
            return None
        uses_math = any("math" in reads(node.code) for node in self.kept)
        head = [*["import math"] * uses_math, "import torch", *graph.settings]
        if graph.compiler == "none":
            lines = [*self._assignments(), *self._in_context(*self._statements())]
        elif graph.compiler == "export":
            lines = self._exported()
        else:
            lines = [*self._function(), *(self._compared() if graph.is_wrong else self._used())]
        return "\n".join([*head, *lines, *self._waiting()])

    @cached_property
    def _needed(self) -> frozenset[str]:
        return frozenset[str]().union(*(reads(node.code) for node in self.kept))

    @cached_property
    def _results(self) -> list[str]:
        ends = [n for n in self.kept if n.has_result and (n.name in self.graph.outputs or n.name not in self._needed)]
        if self.graph.use != "forward":
            return [node.name for node in ends if node.gradient]
        if not (self.graph.is_wrong and self._mutates):
            return [node.name for node in ends]
        # Any input may have been written to, so all are returned, and a write to one is no result of its own.
        given = {node.name for node in self.inputs}
        made = [node.name for node in ends if not (node.mutates and reads(node.code) <= {*given, "torch"})]
        return made + [node.name for node in self.inputs if node.is_tensor]

    @property
    def _mutates(self) -> bool:
        return any(node.mutates for node in self.kept)

    @property
    def _leaves(self) -> list[str]:
        return [node.name for node in self.inputs if node.gradient]

    @property
    def _names(self) -> str:
        return ", ".join(node.name for node in self.inputs)

    @property
    def _values(self) -> str:
        return "".join(f"{self._value(node)}, " for node in self.inputs)

    def _value(self, node: Node) -> str:
        return node.values[self.level(node)]

    def _statements(self) -> list[str]:
        named = {*self._needed, *self._results}
        return [f"{node.name} = " * (node.has_result and node.name in named) + node.code for node in self.kept]

    def _function(self, receiver: str = "") -> list[str]:
        body, results = self._statements(), self._results
        if results == [self.kept[-1].name]:
            body[-1] = f"return {self.kept[-1].code}"
        elif results:
            body.append(f"return {', '.join(results)}")
        return [f"def forward({receiver}{self._names}):", *_indented(body)]

    def _compiled(self, function: str = "forward") -> str:
        options = {"dynamic": "True"} if self.graph.symbolic and not self.marks else {}
        keywords = "".join(f", {key}={value}" for key, value in {**options, **self.graph.options}.items())
        return f"torch.compile({function}{keywords})"

    def _assignments(self) -> list[str]:
        """Values may decide a failure that comes at run time, so random ones get a seed there."""
        is_seeded = (self.graph.is_wrong or self.graph.fails_running) and "torch.rand" in self._values
        lines = ["torch.manual_seed(0)"] * (is_seeded or (self.graph.is_wrong and self.graph.use != "forward"))
        for node in self.inputs:
            lines.append(f"{node.name} = {self._value(node)}")
            lines += [f"torch._dynamo.maybe_mark_dynamic({node.name}, {at})" for at in node.dynamic if self.marks]
        return lines

    def _in_context(self, *lines: str) -> list[str]:
        return [f"with {', '.join(self.graph.contexts)}:", *_indented(lines)] if self.graph.contexts else list(lines)

    def _total(self, term: str) -> str:
        """The sum of a term over the results, in which `{0}` is one result."""
        if len(self._results) == 1:
            return f"{term.format('result')}.sum()"
        return f"sum({term.format('each')}.sum() for each in result)"

    def _used(self) -> list[str]:
        if self.graph.use == "forward" and not (self.marks or self.graph.fails_running):
            return self._in_context(f"{self._compiled()}({self._values})")
        lines = self._in_context(f"result = {self._compiled()}({self._names})")
        if self.graph.use == "backward":
            lines.append(f"{self._total('{0}')}.backward()")
        elif self.graph.use == "double backward":
            slope = f"torch.autograd.grad({self._total('{0}')}, {self._leaves[0]}, create_graph=True)[0]"
            lines.append(f"{slope}.sum().backward()")
        calls = min(self.graph.calls, MOST_CALLS)
        return [*self._assignments(), *([f"for _ in range({calls}):", *_indented(lines)] if calls > 1 else lines)]

    def _compared(self) -> list[str]:
        more = ", equal_nan=True" * any(node.has_nan for node in self.kept)
        if self.graph.use == "forward" and not self._mutates:
            check = f"torch.testing.assert_close({self._compiled()}({self._names}), forward({self._names}){more})"
            return [*self._assignments(), *self._in_context(check)]
        if self.graph.use == "forward":
            body = [*self._assignments(), *self._in_context(f"return function({self._names})")]
        else:
            body = [*self._assignments(), *self._in_context(f"result = function({self._names})")]
            # A plain sum would hide the gradient of anything that is normalised.
            device = ", device={0}.device" * ("device=" in self._values or bool(self.files))
            body.append(f"{self._total(f'({{0}} * torch.randn({{0}}.shape{device}))')}.backward()")
            body.append(f"return {', '.join(f'{name}.grad' for name in self._leaves)}")
        check = f"torch.testing.assert_close(run({self._compiled()}), run(forward){more})"
        return ["def run(function):", *_indented(body), check]

    def _exported(self) -> list[str]:
        sizes = ("{" + ", ".join(f"{at}: torch.export.Dim.AUTO" for at in node.dynamic) + "}" for node in self.inputs)
        dynamic = f", dynamic_shapes=[{', '.join(sizes)}]" * any(node.dynamic for node in self.inputs)
        call = self.graph.consumer.format(f"torch.export.export(Model(), ({self._values}){dynamic})")
        return ["class Model(torch.nn.Module):", *_indented(self._function("self, ")), *self._in_context(call)]

    def _waiting(self) -> list[str]:
        """A fault on a GPU shows only once the program waits for its kernels."""
        may_use_gpu = self.graph.fails_running and ('"cuda"' in self._values or bool(self.files))
        return ["if torch.cuda.is_initialized():", "    torch.cuda.synchronize()"] * may_use_gpu


def _indented(lines: list[str] | tuple[str, ...]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]
