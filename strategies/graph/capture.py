"""Turns the recorded calls of a script into the graph that it built and the call that failed on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts.recording import BuilderCall

from ..common import dataflow
from .graph import DEFAULT_DTYPE, INPUT, MIRAGE, OUTPUT, Call, Graph, Op, Value, mapped
from .rules import dense
from .script import DERIVED, FED_STRIDES

_PORTS = {"new_input": INPUT, "new_output": OUTPUT, "mark_output": OUTPUT}


def _holds(value: Any, key: str) -> bool:
    if isinstance(value, dict):
        return key in value or _holds(value.get("list"), key)
    return isinstance(value, list) and any(_holds(each, key) for each in value)


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict) and "list" in value:
        return list(value["list"])
    return value if isinstance(value, list) else [value]


def _tensors(value: Any) -> list[Value]:
    found = (each for each in _items(value) if isinstance(each, dict) and "tensor" in each)
    return [Value(str(each["tensor"]), tuple(each["shape"]), each["dtype"]) for each in found]


def _is_literal(value: Any) -> bool:
    return not any(_holds(value, key) for key in ("opaque", "tensor", "graph", "inner"))


class _Builders:
    def __init__(self) -> None:
        self.ops: defaultdict[int, list[Op]] = defaultdict(list)
        # These are the arguments with which each threadblock graph was made.
        self.blocks: dict[int, dict[str, Any]] = {}

    def customized(self, name: str, block: int, results: Sequence[Value], suffix: str) -> Op:
        """One threadblock graph may serve several ops, so each gets its own names inside."""
        waiting, body = list(results), []
        for op in self.ops[block]:
            inputs = op.inputs if op.kind == INPUT else tuple(name + suffix for name in op.inputs)
            outputs = tuple(replace(value, name=value.name + suffix) for value in op.outputs)
            if op.kind == OUTPUT:
                outputs = (waiting.pop(0) if waiting else Value(f"{op.id}{suffix}"),)
            body.append(Op(op.kind, inputs, outputs, op.attrs, operands=op.operands))
        return Op(name, attrs=self.blocks[block], body=tuple(body))

    def op(self, call: BuilderCall) -> Op | None:
        """The call as an op, or None if it neither takes nor makes a tensor."""
        results, given = _tensors(call.result), call.arguments
        for value in given.values():
            if isinstance(value, dict) and value.get("graph") in self.blocks:
                return self.customized(call.name, value["graph"], results, f"@{len(self.ops[call.receiver or 0])}")
        kind = _PORTS.get(call.name, call.name)
        attrs = {name: value for name, value in given.items() if not _holds(value, "tensor")}
        if kind == INPUT and call.receiver not in self.blocks:
            dims, dtype = attrs.pop("dims", ()), attrs.pop("dtype", {"dtype": DEFAULT_DTYPE})
            value = Value(results[0].name if results else "failed", tuple(_items(dims)), dtype["dtype"])
            return Op(INPUT, (), (value,), attrs)
        operands = [
            (name if _items(value) == [value] else f"{name}[]", tensor.name)
            for name, value in given.items()
            for tensor in _tensors(value)
        ]
        if not operands and not results:
            return None
        leading = [name for name, _ in operands] == list(given)[: len(operands)]
        parameters = () if leading else tuple(name for name, _ in operands)
        if not call.returned and kind == INPUT:
            results = [Value("failed")]
        return Op(kind, tuple(name for _, name in operands), tuple(results), attrs, operands=parameters)

    def follow(self, call: BuilderCall) -> bool:
        """Whether the call was one of building."""
        if call.name == "new_threadblock_graph" and call.returned:
            self.blocks[call.result["graph"]] = dict(call.arguments)
        elif call.receiver is not None and (op := self.op(call)):
            self.ops[call.receiver].append(op)
            return True
        return False

    def around_block(self, block: int) -> list[Op]:
        """A threadblock graph that failed before any op took it: it is added to the graph whose tensors it reads."""
        op = self.customized("customized", block, (), "@")
        owners = (ops for ops in self.ops.values() if any(not set(op.reads).isdisjoint(each.writes) for each in ops))
        return [*next(owners, []), op]


def _with_call(ops: Sequence[Op], call: BuilderCall) -> tuple[list[Op], Call] | None:
    options = dict(call.arguments)
    if call.receiver is None:
        del options[next(iter(options))]
    if not all(name.isidentifier() and _is_literal(value) for name, value in options.items()):
        return None
    inputs, strides = [op for op in ops if op.kind == INPUT], _items(options.get("input_strides"))
    told = {}
    if "input_strides" in options and len(strides) == len(inputs):
        options["input_strides"] = DERIVED
        for op, each in zip(inputs, map(_items, strides), strict=True):
            if each != (op.attrs.get("strides") or dense(op.outputs[0].shape)):
                told[op.id] = op.having(**{FED_STRIDES: each})
    return [told.get(op.id, op) for op in ops], Call(call.name, options, function=call.receiver is None)


def _is_whole(ops: Sequence[Op]) -> bool:
    """A tensor that reached the script past the recorded interface has no op."""
    bodies = [[inner for inner in op.body if inner.kind != INPUT] for op in ops if op.body is not None]
    entering = {name for op in ops for inner in op.body or () if inner.kind == INPUT for name in inner.writes}
    literal = all(_is_literal(value) for op in ops for each in (op, *(op.body or ())) for value in each.attrs.values())
    return (
        literal and not dataflow.free_values(ops) and all(entering.issuperset(dataflow.free_values(b)) for b in bodies)
    )


def _renamed(graph: Graph) -> Graph:
    """Tensors were recorded under their addresses, which differ from run to run."""
    names = {name: f"t{number}" for number, name in enumerate(graph.values)}

    def rename(op: Op) -> Op:
        outputs = tuple(replace(value, name=names[value.name]) for value in op.outputs)
        attrs = {key: _items(value) if key == "strides" else value for key, value in op.attrs.items()}
        return replace(op, inputs=tuple(names[name] for name in op.inputs), outputs=outputs, attrs=attrs)

    return replace(graph, ops=mapped(graph.ops, rename))


def captured(calls: Sequence[BuilderCall]) -> Iterator[Graph]:
    """A graph for each call that was under way at the end, outermost first."""
    last_returned = max((at for at, call in enumerate(calls) if call.returned), default=-1)
    builders = _Builders()
    for call in calls[: last_returned + 1]:
        if call.returned:
            builders.follow(call)
    for call in calls[last_returned + 1 :]:
        first = next(iter(call.arguments.values()), None)
        owner = first.get("inner") if call.receiver is None and isinstance(first, dict) else call.receiver
        if owner is None:
            continue
        if builders.follow(call):
            ops, final = builders.around_block(owner) if owner in builders.blocks else builders.ops[owner], []
        elif found := _with_call(builders.ops[owner], call):
            ops, final = found[0], [found[1]]
        else:
            continue
        if _is_whole(ops):
            yield _renamed(Graph(tuple(ops), tuple(final), MIRAGE))
