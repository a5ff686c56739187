"""Keep only the ops that the error points at, and what feeds them. One such call often removes 99%."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from reducer.contracts import Case, Pace, Pass, Session, TextProgram

from .. import clues, syntax
from ..control_flow import with_edges
from ..editing import once
from ..functions import is_function
from ..guilty import constants_of, needs_constants
from ..ir import Block, Generic, Op, is_container, is_terminator, walk
from ..keep_alive import with_orphans_public
from ..mend import Fill, mended
from ..module import Module

WORTH_IT = 60  # Halving deals with fewer ops in as few calls.
# This is the suspects, and how many steps of their producers stay. With -1 the ops around them go too.
Guess = tuple[frozenset[int], int]


def guesses(case: Case[Module], session: Session) -> list[Guess]:
    module = case.program
    if module.units < WORTH_IT:
        return []
    ops = list(walk(module.root.children()))
    counts = Counter(op.name for op in ops)
    ran = session.best.program
    blamed = clues.located_op(module, ran, session.output) if isinstance(ran, TextProgram) else None
    located = [blamed] if blamed and not blamed.symbol and not is_container(blamed) else []
    named, rare = (
        [op for op in ops if op.name in names and not op.symbol and not is_container(op)]
        for names in (clues.named_ops(counts, session), clues.rare_ops(counts))
    )
    unusual = [op for op in rare if op.results or op.regions]
    found = [(located, -1), (located, 2), (named, 0), (named, 3), (unusual, 2)]
    return [
        (frozenset(op.uid for op in suspects), steps)
        for suspects, steps in found
        if 0 < len(suspects) < module.units / 8
    ]


def _sliced(op: Op, suspects: frozenset[int], steps: int, wanted: dict[str, int]) -> Op | None:
    """None where nothing in `op` stays. Walks backwards, so that `wanted` holds the values that later ops need."""
    found = False
    regions = []
    for region in op.regions:
        blocks = []
        for block in reversed(region):
            kept: list[Op] = []
            for child in reversed(block.ops):
                left = steps if child.uid in suspects else max([wanted.pop(n, -1) for n in child.results], default=-1)
                inner = child if left >= 0 or child.uid in suspects else None
                if not inner and child.regions:
                    inner = _sliced(child, suspects, steps, {} if child.symbol else wanted)
                if left > 0:
                    wanted.update({name: max(left - 1, wanted.get(name, 0)) for name in child.captures})
                found |= inner is not None
                if inner or is_terminator(child, block, op) or (child.symbol and not is_container(child)):
                    kept.append(inner or child)
            blocks.append(block._replace(ops=tuple(kept[::-1])))
        regions.append(tuple(blocks[::-1]))
    if not found:
        return None
    op = op.but(regions=tuple(regions))
    return _alone(op, suspects) if steps < 0 and is_function(op) else op


def _alone(function: Op, suspects: frozenset[int]) -> Op:
    entry = function.regions[0][0]
    last = entry.ops[-1]
    if not isinstance(last, Generic):
        return function
    ops = [op for op in walk([function]) if op.uid in suspects]
    end = with_edges(last, [], [], function) if last.successors else last
    return function.but(regions=((Block(entry.label, entry.arguments, (*ops, end)),),))


def _without_unused_symbols(container: Op, suspects: frozenset[int]) -> Op:
    def holds(op: Op) -> bool:
        return not op.symbol or any(each.uid in suspects for each in walk([op]))

    ops = [_without_unused_symbols(op, suspects) if is_container(op) else op for op in container.children()]
    kept = {op for op in ops if is_container(op) or holds(op)}
    others, pending = {op.symbol: op for op in ops if op not in kept}, list(kept)
    while pending:
        named = [others.pop(name) for name in syntax.SYMBOL.findall(pending.pop().text) if name in others]
        kept.update(named)
        pending += named
    block = Block("", (), tuple(op for op in ops if op in kept))
    return container.but(regions=((block,),))


def slice_around(case: Case[Module], chosen: Sequence[Guess], session: Session) -> Case[Module] | None:
    [(suspects, steps)] = chosen
    if len(suspects) == 1 and needs_constants(session):
        suspects |= constants_of(case.program, *suspects)
    root = _sliced(case.program.root, suspects, steps, {})
    if not root:
        return None
    cut = replace(case.program, root=_without_unused_symbols(root, suspects))  # It knows which callers are left.
    sliced = mended(cut, cut.root, Fill.ORPHAN, old=case.program.root)
    return case.with_program(with_orphans_public(case.program, sliced))


def guess_once() -> Pass[Module, Guess]:
    return Pass("guess", once(guesses), slice_around, Pace.CHOOSE, shortcut=True)
