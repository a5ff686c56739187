"""Blocks in the custom form, where all that is known of a branch is the labels in its text, with their operands."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from .. import syntax
from ..control_flow import Place, with_first_regions
from ..editing import module_pass
from ..ir import Block, Generic, Op, Region, walk
from ..module import Module

_EDGE = re.compile(rf"({syntax.LABEL.pattern})(\((?:[^()]|\([^()]*\))*\))?")


def _graphs(module: Module) -> Iterator[Op]:
    for op in walk([module.root]) if "^" in module.body else ():
        if not isinstance(op, Generic) and op.regions and len(op.regions[0]) > 1 and all(b.ops for b in op.regions[0]):
            yield op


def _edited(module: Module, chosen: Sequence[Place], change: Callable[[Region, Collection[str]], Region]) -> Module:
    labels: dict[int, set[str]] = {}
    for uid, label in chosen:
        labels.setdefault(uid, set()).add(label)
    return with_first_regions(module, labels, lambda op, region: change(region, labels[op.uid]))


def _retargeted(block: Block, targets: dict[str, str]) -> Block:
    """Its edges to these labels go to others, and pass no values."""
    branch = block.ops[-1]
    if targets.keys().isdisjoint(branch.successors) or isinstance(branch, Generic):
        return block
    text = _EDGE.sub(lambda edge: targets.get(edge[1], edge[0]), branch.parts[0])
    branch = branch.but(parts=(text, *branch.parts[1:]), operands=tuple(syntax.values(text)))
    return block._replace(ops=(*block.ops[:-1], branch))


def _straight(region: Region, _: Collection[str]) -> Region:
    end = next(block.ops[-1] for block in reversed(region) if not block.ops[-1].successors)
    return (region[0]._replace(ops=(*(op for block in region for op in block.ops[:-1]), end)),)


def _without_arguments(region: Region, labels: Collection[str]) -> Region:
    bare = (block._replace(arguments=()) if block.label in labels else block for block in region)
    same = {label: label for label in labels}
    return tuple(_retargeted(block, same) for block in bare)


def _without_blocks(region: Region, labels: Collection[str]) -> Region:
    """A branch to one goes to the next that is left. One with no such block after it stays."""
    targets, following = {}, None
    for block in reversed(region[1:]):
        if block.label in labels and following:
            targets[block.label] = following
        elif not block.arguments:
            following = block.label
    return tuple(_retargeted(block, targets) for block in region if block.label not in targets)


def exits(module: Module) -> Iterator[Place]:
    return ((op.uid, "") for op in _graphs(module) if not all(block.ops[-1].successors for block in op.regions[0]))


def with_arguments(module: Module) -> Iterator[Place]:
    return ((op.uid, block.label) for op in _graphs(module) for block in op.regions[0][1:] if block.arguments)


def inner(module: Module) -> Iterator[Place]:
    return ((op.uid, block.label) for op in _graphs(module) for block in op.regions[0][1:-1])


STRAIGHTEN = module_pass("straight line", exits, lambda module, chosen: _edited(module, chosen, _straight))
ARGUMENTS = module_pass(
    "custom block arguments", with_arguments, lambda module, chosen: _edited(module, chosen, _without_arguments)
)
BLOCKS = module_pass("custom blocks", inner, lambda module, chosen: _edited(module, chosen, _without_blocks))
