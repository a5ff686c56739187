"""Go on from the graph that the compiler captured. A node that is dropped becomes an input of its shape and type."""

from collections.abc import Collection, Sequence
from typing import Any

from reducer.contracts import Case, Pass, Session
from reducer.contracts.tracing import Graph

from ..printing import render
from ..rewrites import pruned
from ..script import Script, parse
from ..syntax import expression, names

MOST_SUSPECTS = 4  # past that, halving finds the node sooner


class Captured(Script):
    def __init__(self, graph: Graph, wanted: Collection[str]) -> None:
        reads = {node.name: names(expression(node.code)) for node in graph.nodes if node.code}
        kept, needed = set(), set()
        for node in reversed(graph.nodes):
            if node.code and (node.name in wanted or (node.name in needed and not node.value)):
                kept.add(node.name)
                needed |= reads[node.name]
        self.graph, self.kept = graph, [node.name for node in graph.nodes if node.name in kept]
        inputs = [node for node in graph.nodes if node.name in needed - kept]
        outputs = [name for name in self.kept if name in graph.outputs or name not in needed]
        lines = [
            graph.header,
            f"def forward({', '.join(node.name for node in inputs)}):",
            *(f"    {node.name} = {node.code}" for node in graph.nodes if node.name in kept),
            f"    return {', '.join(outputs)}",
            f"{graph.compiler}({', '.join(node.value or 'None' for node in inputs)})",
        ]
        super().__init__(render(pruned(parse("\n".join(lines)), ()).tree))


def shrink_graph(session: Session, graph: Graph, like: Case[Any]) -> bool:
    guesses = [[suspect] for suspect in graph.suspects[:MOST_SUSPECTS]] + [[node.name for node in graph.nodes]]
    if not any(session.attempt("captured graph", like.with_program(Captured(graph, guess))) for guess in guesses):
        return False
    session.search([NODES])
    return True


def list_nodes(case: Case[Captured], session: Session) -> list[str]:
    return case.program.kept[::-1]


def drop_nodes(case: Case[Captured], gone: Sequence[str], session: Session) -> Case[Captured] | None:
    wanted = set(case.program.kept) - set(gone)
    return case.with_program(Captured(case.program.graph, wanted)) if wanted else None


NODES = Pass("graph nodes", list_nodes, drop_nodes)
