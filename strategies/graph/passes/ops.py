"""Remove ops of the outermost level, by halving or around an uncommon or a named one."""

from collections.abc import Collection, Sequence

from reducer.contracts import Case, Session

from ...common.cutter import Cutter, Guess, named, quoted_names, rare
from ..graph import INPUT, OUTPUT, Op
from ..mending import mended
from ..program import GraphProgram, with_ops


def remove(case: Case[GraphProgram], ids: Collection[int], session: Session) -> Case[GraphProgram] | None:
    graph, gone = case.program.graph, set(ids)
    ops = mended([op for op in graph.ops if op.id not in gone], graph)
    if not ops:  # One tensor passes through, since an empty graph takes other paths than any that a user builds.
        output = next((op for op in graph.ops if op.kind == OUTPUT), None)
        ops = (Op(INPUT, (), (graph.values[output.inputs[0]],)), output) if output else ()
    return with_ops(case, ops)


def mentioned(case: Case[GraphProgram], ops: Sequence[Op], session: Session) -> list[Op]:
    names = quoted_names(session)
    return [op for op in ops if not names.isdisjoint(op.writes)]


_CUTTER = Cutter(lambda program: [op for op in program.graph.ops if not op.is_port], remove)
GUESS = _CUTTER.slicing(*(Guess(clue, steps, steps) for clue in (mentioned, named, rare) for steps in (0, 2)))
OPS = _CUTTER.halving("ops")
