"""Go on from the graph that the compiler captured: drop its nodes, then give its inputs simpler values.

For example, where `norm(attention(x)).cummin(1)` fails to compile, the first guess is `cummin` alone, with an input of
the shape that `norm` gave. Only where no guess holds is the whole graph halved.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from reducer.contracts import Case, Command, Constraint, Pace, Pass, Session
from reducer.contracts.graphs import Graph
from reducer.contracts.tracing import Tracer

from ...common.cutter import Cutter, Guess
from ..printing import render
from ..protection import facts_of
from ..script import Script, parse

_RECORDED = (".pt", ".npy")  # The graph brings its own files of values.
REACHES = (1, 4)  # After the suspects alone, the nodes within so many steps of the last group of them are tried.


class Captured(Script):
    def __init__(self, graph: Graph, source: str, command: Command) -> None:
        """`command` is the one that runs the script, without the files of recorded values."""
        super().__init__(render(parse(source)))
        self.graph, self.command = graph, command

    @cached_property
    def size(self) -> tuple[Any, ...]:
        """A value that is made from a seed is simpler than a recorded one, though it takes more tokens."""
        return len(self.graph.nodes), sum(self.graph.levels.values()), *super().size


class Node(NamedTuple):
    key: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    kinds: tuple[str, ...] = ()


def shrink_graph(session: Session) -> bool:
    """Whether the best case is now a script of a captured graph."""
    graph, start = facts_of(session).graph, session.best.command
    if not graph or not isinstance(session.oracle, Tracer) or session.seconds_left() <= 0:
        return False
    command = session.oracle.script_command(start)
    if session.request.options.keep_command and command.words != start.words:
        return False
    drivers = {name: data for name, data in command.drivers.items() if not name.endswith(_RECORDED)}
    whole = _case(graph, replace(command, drivers=drivers, data={}))
    if not whole or not (session.probe([_guesses(graph)], whole) or session.attempt("captured graph", whole)):
        return False
    session.search([CUTTER.halving("graph nodes")])
    session.search([SIMPLEST_VALUES, VALUES])
    script = session.best.program
    any(session.attempt("captured graph", _case(each, script.command)) for each in script.graph.plainer())
    script = session.best.program
    if script.graph.files:
        session.note("The failure needs values that were recorded from the input; look at them before you share them.")
    # As data, the files are dropped again if later edits leave them unused.
    return session.attempt(
        "captured graph", Case(Script(script.text), replace(script.command, data=script.graph.files))
    )


def _case(graph: Graph, command: Command) -> Case[Captured] | None:
    if not graph.source:
        return None
    return Case(Captured(graph, graph.source, command), replace(command, drivers={**command.drivers, **graph.files}))


def _nodes(script: Captured) -> list[Node]:
    return [Node(node.name, tuple(node.reads), (node.name,)) for node in script.graph.nodes]


def _without(case: Case[Captured], gone: Sequence[str], session: Session) -> Case[Captured] | None:
    graph = case.program.graph
    return _case(graph.keeping({node.name for node in graph.nodes} - set(gone)), case.program.command)


def _among(names: Collection[str], case: Case[Any], nodes: Sequence[Node], session: Session) -> list[Node]:
    return [node for node in nodes if node.key in names]


def _guesses(graph: Graph) -> Pass[Any, Guess]:
    clues = [partial(_among, names) for names in graph.suspects]
    wider = (Guess(clue, steps, 0 if graph.is_wrong else steps) for clue in clues[-1:] for steps in REACHES)
    return CUTTER.slicing(*map(Guess, clues), *wider, least=1)


def list_values(case: Case[Captured], session: Session) -> list[tuple[str, int]]:
    return [(name, simpler) for name, level in case.program.graph.levels.items() for simpler in range(level)]


def list_simplest_values(case: Case[Captured], session: Session) -> list[tuple[str, int]]:
    return [(name, level) for name, level in list_values(case, session) if not level]


def take_values(case: Case[Captured], values: Sequence[tuple[str, int]], session: Session) -> Case[Captured] | None:
    return _case(case.program.graph.with_levels(dict(reversed(values))), case.program.command)


CUTTER = Cutter(_nodes, _without)
SIMPLEST_VALUES = Pass("simplest values", list_simplest_values, take_values, shortcut=True, changes=Constraint.MEANING)
VALUES = Pass("graph values", list_values, take_values, Pace.EACH, changes=Constraint.MEANING)
