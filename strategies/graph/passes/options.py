"""Drop the options of the search, and the entries of those that must stay."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts import Case, Constraint, Pass, Session

from ..program import GraphProgram, with_graph

Option = tuple[str, str, str]  # This is a call, one of its options, and one entry of that or "" for all.

_REQUIRED = ("target_cc", "input_strides")


def _entries(value: Any) -> list[Any]:
    return list(value["list"]) if isinstance(value, dict) and isinstance(value.get("list"), list) else []


def list_options(case: Case[GraphProgram], session: Session | None = None) -> list[Option]:
    calls = case.program.graph.calls
    return [(call.name, name, "") for call in calls for name in call.options if name not in _REQUIRED]


def list_entries(case: Case[GraphProgram], session: Session) -> list[Option]:
    options = [
        (call.name, name, _entries(value)) for call in case.program.graph.calls for name, value in call.options.items()
    ]
    return [(call, name, repr(each)) for call, name, entries in options if len(entries) > 1 for each in entries]


def drop(case: Case[GraphProgram], options: Sequence[Option], session: Session | None = None) -> Case[GraphProgram]:
    graph, gone, calls = case.program.graph, set(options), []
    for call in graph.calls:
        kept = {name: value for name, value in call.options.items() if (call.name, name, "") not in gone}
        for name, value in kept.items():
            if entries := _entries(value):
                kept[name] = {"list": [each for each in entries if (call.name, name, repr(each)) not in gone]}
        calls.append(replace(call, options=kept))
    return with_graph(case, replace(graph, calls=tuple(calls)))


OPTIONS = Pass("search options", list_options, drop, changes=Constraint.MEANING)
ENTRIES = Pass("search option entries", list_entries, drop, changes=Constraint.MEANING)
