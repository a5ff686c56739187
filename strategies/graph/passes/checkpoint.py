"""Find the graph that fails among the many of a checkpoint."""

from collections.abc import Sequence

from reducer.contracts import Case, Pass, Session

from ..graph import Graph
from ..program import GraphProgram


def list_graphs(case: Case[GraphProgram], session: Session) -> Sequence[Graph]:
    return case.program.graphs if len(case.program.graphs) > 1 else ()


def drop(case: Case[GraphProgram], graphs: Sequence[Graph], session: Session) -> Case[GraphProgram] | None:
    gone = set(graphs)
    kept = [graph for graph in case.program.graphs if graph not in gone]
    return case.with_program(GraphProgram(kept, case.program.form)) if kept else None


GRAPHS = Pass("graphs", list_graphs, drop)
