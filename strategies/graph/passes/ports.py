"""Drop outputs, and inputs that nothing reads. The op behind an output stays: a superoptimizer visits dead ops too."""

from collections.abc import Sequence

from reducer.contracts import Case, Pass, Session

from ..graph import mapped
from ..program import GraphProgram, with_ops


def list_ports(case: Case[GraphProgram], session: Session) -> list[int]:
    graph = case.program.graph
    return [op.id for op in graph.all_ops if op.is_glue and graph.used.isdisjoint(op.writes)]


def drop(case: Case[GraphProgram], ids: Sequence[int], session: Session) -> Case[GraphProgram] | None:
    gone = set(ids)
    return with_ops(case, mapped(case.program.graph.ops, lambda op: None if op.id in gone else op))


PORTS = Pass("inputs and outputs", list_ports, drop)
