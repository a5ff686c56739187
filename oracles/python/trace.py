"""Puts together what the tracer told during one run of a Python program."""

from collections import defaultdict

from reducer.contracts import Run
from reducer.contracts.tracing import Call, Trace

from .drivers.records import Line, LinesCutShort, Stack, Value


def trace_of(run: Run) -> Trace:
    lines: dict[str, set[int]] = defaultdict(set)
    for line in () if LinesCutShort.last_in(run.records) else Line.all_in(run.records):
        lines[line.file].add(line.number)
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for value in Value.all_in(run.records):
        seen[value.function, value.chain].add(value.source)
    stack = Stack.last_in(run.records) or Stack(())
    return Trace(
        tuple(dict.fromkeys(Call(each.file, each.code, each.line) for each in stack.calls)),
        {file: frozenset(numbers) for file, numbers in lines.items()},
        {key: min(found) for key, found in seen.items() if len(found) == 1 and min(found)},
    )
