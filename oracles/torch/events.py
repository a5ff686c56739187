"""Reads what the hooks in torch told during one watched run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

from reducer.contracts import Run
from reducer.contracts.graphs import Graph, Node

from .messages import DATA_DEPENDENT

VALUES = "reducer_values"
MOST_GRAPHS = 3  # Each that is tried in vain costs a compilation.
_COMPILING = ("compiling", "generating", "building")
_NODE_FIELDS = [field.name for field in fields(Node)]
_USER_FRAME = re.compile(r'^(?:E +)?\s*File "([^"]+)", line (\d+), in (\w+)', re.MULTILINE)
_USER_LINE = re.compile(r", line \d+, in \S+\n(.*)")


class Events:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.stages: list[tuple[int, str]] = [(told["number"], told["stage"]) for told in run.told("stage")]
        self._described = {told["number"]: told for told in run.told("graph")}
        self._blamed = next((set(told["origins"]) for told in run.told("blamed")[::-1] if told["origins"]), set())
        self.difference = next(iter(run.told("graph difference")), None)

    @property
    def stage(self) -> str:
        """What was last happening to any graph."""
        return self.stages[-1][1] if self.stages else ""

    @property
    def is_compiling(self) -> bool:
        return self.stage in _COMPILING

    @property
    def is_in_dynamo(self) -> bool:
        """Whether Dynamo stopped while it was tracing the program, before it had a graph."""
        return not self.is_compiling and "from user code:" in self.run.output

    @property
    def calls(self) -> int:
        return sum(stage == "running" for _, stage in self.stages)

    @property
    def uses_gpu(self) -> bool:
        """Dynamo opens any GPU that it finds, so where the card's memory was measured, that decides."""
        peaks = [told["peak"] for told in self.run.told("gpu") if "peak" in told]
        return any(peaks) if peaks else bool(self.run.told("gpu"))

    @property
    def is_rounded(self) -> bool:
        """Whether some results differed from those of eager mode, but none by more than noise."""
        return not self.difference and not all(told["is_exact"] for told in self.run.told("compared"))

    @property
    def has_gradients(self) -> bool:
        return any(node.get("gradient") for told in self._described.values() for node in told["nodes"])

    def traced_functions(self) -> list[tuple[str, str, str]]:
        """The file, line and name of the functions that Dynamo was in when it stopped, the innermost first."""
        return _USER_FRAME.findall(self.run.output.rpartition("from user code:")[2])[::-1]

    def names_from_data(self) -> list[str]:
        """The names on the line where Dynamo stopped, if it did so for a number that came out of a tensor."""
        lines = _USER_LINE.findall(self.run.output.rpartition("from user code:")[2])
        return re.findall(r"\w+", lines[-1]) if lines and DATA_DEPENDENT.search(self.run.output) else []

    def dynamo_doors(self) -> list[str]:
        """Templates of scripts in which Dynamo traces a lifted call as it did when it stopped. See `Probe.door`."""
        usual: Mapping[str, Any] = {"settings": [], "contexts": [], "fullgraph": True}
        told = [usual, *self.run.told("dynamo stopped")][-1]
        head = ["import torch", *told["settings"], "def traced($parameters):", "    return $call"]
        within = f"with {', '.join(told['contexts'])}: " * bool(told["contexts"])
        options = [", fullgraph=True" * told["fullgraph"]]
        options += [f"{options[0]}, dynamic=True"] * bool(self.stages)  # It may have been compiling for new sizes.
        return ["\n".join([*head, f"{within}torch.compile(traced{each})($arguments)"]) for each in options]

    def wrong_graph(self) -> Iterator[Graph]:
        if not self.difference or not (told := self._described.get(self.difference["number"])):
            return
        part, differing = self.difference["part"], self.difference["nodes"]
        nodes = told["nodes"]
        first = next((at for at, node in enumerate(nodes) if node["fx"][0] in differing), 0)
        # A value may have been right when it was made, and spoilt by a later node that changed it in place.
        spoilers = [node["name"] for node in nodes[first:] if node.get("mutates")]
        suspects = [nodes[first]["name"]] * (part == "output") + spoilers * (part != "gradient")
        use = "backward" if part == "gradient" else "forward"
        yield self._graph(told, suspects=tuple(suspects), use=use, is_wrong=True)

    def failing_graphs(self) -> Iterator[Graph]:
        """The graph that was being compiled or run, or else those that a backward pass went through."""
        if self.is_compiling or self.stage == "running":
            uses = [(self.stages[-1][0], "forward")]
        elif self.stage.endswith("backward") or "/autograd/" in self.run.output:
            # The second backward pass fails before it reaches the graph that the first one went through.
            latest = [each for each in reversed(self.stages) if each[1].endswith("backward")]
            uses = sorted(dict.fromkeys(latest), key=lambda each: each[1] == "backward")
        else:
            uses = []
        for number, use in uses[:MOST_GRAPHS]:
            if told := self._described.get(number):
                region = tuple(node["name"] for node in told["nodes"] if node["fx"][1] in self._blamed)
                found = self._graph(told, suspects=self._suspects(told), region=region, use=use)
                calls = 1 if self.is_compiling else max(1, self.stages.count((number, "running")))
                yield replace(found, fails_running=self.stage == "running", calls=calls)

    def lone_op(self) -> Iterator[Graph]:
        return (self._graph(told, fails_running=True) for told in self._described.values())

    def _suspects(self, told: Mapping[str, Any]) -> tuple[str, ...]:
        """Each node carries its name in the FX graph, the call that it came from, and the name of its op."""
        clues = (
            set(re.findall(r"While executing %(\w+)", self.run.output)),
            self._blamed if len(self._blamed) == 1 else set(),
            set(re.findall(r"\b(?:aten|prims)[.:]+(\w+)", self.run.output)),
        )
        named = (node for at in (1, 0, 2) for node in told["nodes"] if node["code"] and node["fx"][at] in clues[at])
        return tuple(dict.fromkeys(node["name"] for node in named))

    def _graph(self, told: Mapping[str, Any], **more: Any) -> Graph:
        nodes = (Node(**{key: _frozen(node[key]) for key in _NODE_FIELDS if key in node}) for node in told["nodes"])
        given = {field.name: _frozen(told[field.name]) for field in fields(Graph) if field.name in told}
        files = {name.partition("/")[2]: data for name, data in self.run.files.items() if name.startswith(VALUES)}
        return replace(Graph(**given), nodes=tuple(nodes), files=files, **more)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
