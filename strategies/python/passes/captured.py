"""Go on from the graph that the compiler captured: drop its nodes, then give its inputs simpler values.

For example, where `norm(attention(x)).cummin(1)` fails to compile, the first guess is `cummin` alone, with an input of
the shape that `norm` gave. Only where no guess holds is the whole graph compiled again, and then halved.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from reducer.contracts import Case, Command, Pace, Pass, Session
from reducer.contracts.graphs import Graph, GraphSource

from ..printing import render
from ..replay import Replay, reads
from ..script import Script, parse

MOST_SUSPECTS = 4  # With more than these, halving finds the node sooner.
CONES = (1, 4, 16)  # A wrong value is sought among this many nodes that lead up to it.
REACHES = (0, 1, 4)  # A crash is sought among the nodes within this many steps of those that the compiler was at.


class Captured(Script):
    def __init__(self, replay: Replay, source: str, command: Command) -> None:
        """`command` is the one that runs the script, without the files of recorded values."""
        super().__init__(render(parse(source)))
        self.replay, self.command = replay, command

    @cached_property
    def size(self) -> tuple[Any, ...]:
        """A value that is made from a seed is simpler than a recorded one, though it takes more tokens."""
        return len(self.replay.kept), sum(map(self.replay.level, self.replay.inputs)), *super().size


def shrink_graph(session: Session) -> bool:
    """Whether the best case is now a script of a captured graph."""
    source, start = session.oracle, session.best
    if not isinstance(source, GraphSource):
        return False
    command = source.graph_command(start.command)
    if session.request.options.keep_command and command.words != start.command.words:
        return False
    if not any(_enter(session, source, graph, command) for graph in source.graphs(start)):
        return False
    session.search([NODES])
    session.search([SIMPLEST_VALUES, VALUES])
    if session.best.program.replay.marks:
        session.attempt("captured graph", _changed(session.best, marks=False))
    script = session.best.program
    if script.replay.files:
        session.note("The failure needs values that were recorded from the input; look at them before you share them.")
    # As data, the files are dropped again if later edits leave them unused.
    return session.attempt(
        "captured graph", Case(Script(script.text), replace(script.command, data=script.replay.files))
    )


def _enter(session: Session, source: GraphSource, graph: Graph, command: Command) -> bool:
    if session.seconds_left() <= 0 or not (whole := _case(_whole(graph), command)):
        return False
    if session.probe([GUESSES], whole):
        return True
    if graph.is_wrong and graph.use == "forward" and len(graph.nodes) > 2 * CONES[-1] and session.seconds_left() > 0:
        # With every node as an output, the comparison names the first one that differs.
        exposed = replace(graph, outputs=tuple(node.name for node in graph.nodes if node.is_tensor))
        for located in source.graphs(_case(_whole(exposed), command) or whole):
            if (start := _case(_whole(located), command)) and session.probe([GUESSES], start):
                return True
    ways = (_case(replace(_whole(graph), marks=marks), command) for marks in _dynamic_ways(graph)[::-1])
    return any(session.seconds_left() > 0 and session.attempt("captured graph", case) for case in ways)


def _whole(graph: Graph) -> Replay:
    return Replay(graph, frozenset(node.name for node in graph.nodes), marks=_dynamic_ways(graph)[-1])


def _dynamic_ways(graph: Graph) -> list[bool]:
    """The values of `Replay.marks` that are worth a try, the shorter script first."""
    is_recompiled = graph.symbolic and graph.compiler == "compile" and "dynamic" not in graph.options
    return [False, True] if is_recompiled else [False]


def _case(replay: Replay, command: Command) -> Case[Captured] | None:
    if not replay.source:
        return None
    return Case(Captured(replay, replay.source, command), replace(command, drivers={**command.drivers, **replay.files}))


def _changed(case: Case[Captured], **changes: Any) -> Case[Captured] | None:
    return _case(replace(case.program.replay, **changes), case.program.command)


def _cone(graph: Graph, name: str, count: int) -> frozenset[str]:
    """The node and those nearest before it that it depends on, `count` in all."""
    cone, needed = list[str](), {name}
    for node in reversed(graph.nodes):
        if node.code and node.name in needed and len(cone) < count:
            cone.append(node.name)
            needed |= reads(node.code)
    return frozenset(cone)


def _with_neighbours(graph: Graph, names: frozenset[str]) -> frozenset[str]:
    read = frozenset[str]().union(*(reads(node.code) for node in graph.nodes if node.name in names))
    return names | {node.name for node in graph.nodes if node.name in read or reads(node.code) & names}


def _guesses(graph: Graph) -> Iterator[frozenset[str]]:
    suspects = graph.suspects[:MOST_SUSPECTS]
    if graph.is_wrong:  # A write in place does its harm together with the node whose value it spoils.
        yield from (frozenset[str]().union(*(_cone(graph, each, count) for each in suspects)) for count in CONES)
        return
    yield from (frozenset([each]) for each in suspects)
    region = frozenset(graph.region or suspects[:1])
    for steps in range(REACHES[-1] + 1):
        if steps in REACHES:
            yield region
        region = _with_neighbours(graph, region)


def list_guesses(case: Case[Captured], session: Session) -> list[tuple[frozenset[str], bool]]:
    graph = case.program.replay.graph
    return [(wanted, marks) for wanted in dict.fromkeys(_guesses(graph)) for marks in _dynamic_ways(graph)]


def take_guess(
    case: Case[Captured], guess: Sequence[tuple[frozenset[str], bool]], session: Session
) -> Case[Captured] | None:
    return _changed(case, wanted=guess[0][0], marks=guess[0][1])


def list_nodes(case: Case[Captured], session: Session) -> list[str]:
    return [node.name for node in reversed(case.program.replay.kept)]


def drop_nodes(case: Case[Captured], gone: Sequence[str], session: Session) -> Case[Captured] | None:
    return _changed(case, wanted=frozenset(list_nodes(case, session)) - set(gone))


def list_values(case: Case[Captured], session: Session) -> list[tuple[str, int]]:
    replay = case.program.replay
    return [(node.name, level) for node in replay.inputs for level in range(replay.level(node))]


def list_simplest_values(case: Case[Captured], session: Session) -> list[tuple[str, int]]:
    return [(name, level) for name, level in list_values(case, session) if not level]


def take_values(case: Case[Captured], values: Sequence[tuple[str, int]], session: Session) -> Case[Captured] | None:
    return _changed(case, chosen={**case.program.replay.chosen, **dict(reversed(values))})


GUESSES = Pass("suspect nodes", list_guesses, take_guess, Pace.CHOOSE)
NODES = Pass("graph nodes", list_nodes, drop_nodes)
SIMPLEST_VALUES = Pass("simplest values", list_simplest_values, take_values, shortcut=True)
VALUES = Pass("graph values", list_values, take_values, Pace.EACH)
