"""Make a branch unconditional, merge a block into its only predecessor, and drop a block's arguments."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reducer.contracts import Pace

from ..control_flow import Edge, by_label, edges, graphs, redirected, with_graphs
from ..editing import module_pass
from ..ir import Block, Op, Region
from ..mend import alias
from ..module import Module


def successors(module: Module) -> Iterator[tuple[int, int, int]]:
    for op, region in graphs(module):
        for branch in (block.ops[-1] for block in region if len(block.ops[-1].successors) > 1):
            yield from ((op.uid, branch.uid, at) for at in range(len(branch.successors)))


def straighten(module: Module, edits: Sequence[tuple[int, int, int]]) -> Module:
    taken = {branch: at for _, branch, at in reversed(edits)}

    def change(owner: Op, region: Region) -> Iterator[Block]:
        blocks = by_label(region)
        for block in region:
            at = taken.get(block.ops[-1].uid)
            yield block if at is None else redirected(block, blocks, owner, lambda old, at=at: [old[at]])  # type: ignore[misc]

    return with_graphs(module, {edit[0] for edit in edits}, lambda owner, region: list(change(owner, region)))


def chains(module: Module) -> Iterator[tuple[int, str]]:
    for op, region in graphs(module):
        entered = Counter(label for block in region for label in block.ops[-1].successors)
        jumps = (block.ops[-1].successors for block in region if len(block.ops[-1].successors) == 1)
        yield from ((op.uid, label) for (label,) in jumps if entered[label] == 1)


def merge(module: Module, edits: Sequence[tuple[int, str]]) -> Module:
    chosen = set(edits)

    def change(owner: Op, region: Region) -> list[Block]:
        blocks, merged = by_label(region), []
        for block in (block for block in region if (owner.uid, block.label) not in chosen):
            ops = list(block.ops)
            while len(ops[-1].successors) == 1 and (owner.uid, ops[-1].successors[0]) in chosen:
                [(label, values)] = edges(ops.pop(), blocks)
                passed = zip(blocks[label].arguments, (name for name, _ in values), strict=True)
                ops += [*alias(list(passed)), *blocks[label].ops]
            merged.append(block._replace(ops=tuple(ops)))
        return merged

    return with_graphs(module, {uid for uid, _ in edits}, change)


def arguments(module: Module) -> Iterator[tuple[int, str]]:
    return ((op.uid, name) for op, region in graphs(module) for block in region[1:] for name, _ in block.arguments)


def drop_arguments(module: Module, edits: Sequence[tuple[int, str]]) -> Module:
    chosen = set(edits)

    def change(owner: Op, region: Region) -> list[Block]:
        blocks = by_label(region)

        def fewer(old: list[Edge]) -> list[Edge]:
            pairs = [(label, zip(blocks[label].arguments, values, strict=True)) for label, values in old]
            return [
                (label, [value for (name, _), value in each if (owner.uid, name) not in chosen])
                for label, each in pairs
            ]

        left = [b._replace(arguments=tuple(a for a in b.arguments if (owner.uid, a[0]) not in chosen)) for b in region]
        return [redirected(block, blocks, owner, fewer) for block in left]

    return with_graphs(module, {uid for uid, _ in edits}, change)


BRANCHES = module_pass("branches", successors, straighten, Pace.EACH, fine=True)
MERGE = module_pass("merge blocks", chains, merge, fine=True)
BLOCK_ARGUMENTS = module_pass("block arguments", arguments, drop_arguments, fine=True)
