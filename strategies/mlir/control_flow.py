"""Reads and rebuilds branches, for the passes that edit blocks."""

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence

from . import functions, syntax
from .ir import Block, Generic, Op, Region, inputs, rewrite, walk
from .mend import mended
from .module import Module

Edge = tuple[str, list[tuple[str, str]]]  # This is a block's label, and the values that are passed to it.
Place = tuple[int, str]  # This is the op that owns a block, and the block's label.
SEGMENTS = "operandSegmentSizes|operand_segment_sizes"


def graphs(module: Module) -> Iterator[tuple[Op, Region]]:
    """Each op whose first region has branches in the generic form."""
    for op in walk([module.root]) if "[^" in module.body else ():
        if isinstance(op, Generic) and op.regions and len(op.regions[0]) > 1:
            yield op, op.regions[0]


def with_first_regions(module: Module, owners: Container[int], change: Callable[[Op, Region], Region]) -> Module:
    def changed(op: Op) -> list[Op] | None:
        if op.uid not in owners:
            return None
        return [op.but(regions=(change(op, op.regions[0]), *op.regions[1:]))]

    return mended(module, rewrite(module.root, changed))


def with_graphs(module: Module, owners: set[int], change: Callable[[Op, Region], Sequence[Block]]) -> Module:
    """Blocks that nothing reaches any more go too."""
    return with_first_regions(module, owners, lambda op, region: reachable(change(op, region)))


def edges(branch: Op, blocks: Mapping[str, Block]) -> list[Edge]:
    """The values for the successors are a branch's last operands."""
    values, found = inputs(branch), []
    for label in reversed(branch.successors):
        cut = len(values) - len(blocks[label].arguments)
        found.append((label, values[cut:]))
        values = values[:cut]
    return found[::-1]


def fresh_edge(block: Block) -> Edge:
    """With values that nothing defines, which `mended` then supplies."""
    return block.label, [(f"%to{name[1:]}", kind) for name, kind in block.arguments]


def with_edges(branch: Op, old: Sequence[Edge], new: Sequence[Edge], owner: Op) -> Op:
    """The branch going elsewhere: plain if one edge is left, and the owner's return if none is."""
    assert isinstance(branch, Generic)
    if not new:
        exits = (block.ops[-1] for block in owner.regions[0] if block.ops and not block.ops[-1].successors)
        model = next(exits, None)
        results = functions.function_type(owner)[1] if isinstance(owner, Generic) and not model else []
        kinds = model.operand_types if model else results
        name = model.name if model else f"{owner.name.partition('.')[0]}.return"
        return Generic.of(branch.uid, name, [(f"%out{at}", kind) for at, kind in enumerate(kinds)])
    sizes = [len(values) for _, values in new]
    segments = syntax.items((branch.attribute(SEGMENTS) or "").partition(":")[2].rstrip(">"))
    resized = sizes != [len(values) for _, values in old]
    if len(new) == 1 or len(new) != len(old) or (resized and len(segments) != len(new) + 1):
        return Generic.of(branch.uid, f"{branch.name.partition('.')[0]}.br", new[0][1]).but(targets=(new[0][0],))
    own = inputs(branch)[: len(branch.operands) - sum(len(values) for _, values in old)]
    if resized:
        branch = branch.with_attribute(SEGMENTS, f"array<i32: {', '.join(map(str, [len(own), *sizes]))}>")
    return branch.with_operands(own + [v for _, values in new for v in values]).but(targets=tuple(n for n, _ in new))


def redirected(
    block: Block, blocks: Mapping[str, Block], owner: Op, change: Callable[[list[Edge]], list[Edge]]
) -> Block:
    old = edges(block.ops[-1], blocks)
    new = change(old)
    return block if new == old else block._replace(ops=(*block.ops[:-1], with_edges(block.ops[-1], old, new, owner)))


def reachable(region: Sequence[Block]) -> Region:
    blocks, seen, pending = by_label(region), {region[0].label}, [region[0]]
    while pending:
        fresh = [label for label in pending.pop().ops[-1].successors if label not in seen]
        seen.update(fresh)
        pending += [blocks[label] for label in fresh]
    return tuple(block for block in region if block.label in seen)


def by_label(region: Sequence[Block]) -> dict[str, Block]:
    return {block.label: block for block in region}


def segment_sizes(op: Generic) -> list[int]:
    return [int(size) for size in re.findall(r"\b\d+", op.attribute(SEGMENTS) or "")]
