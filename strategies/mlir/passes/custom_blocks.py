"""Put all blocks of a function in the custom form into one. All that is known of a branch there is its labels."""

from collections.abc import Iterator, Sequence

from ..control_flow import with_first_regions
from ..editing import module_pass
from ..ir import Generic, Op, Region, walk
from ..module import Module


def functions(module: Module) -> Iterator[int]:
    for op in walk([module.root]) if "^" in module.body else ():
        blocks = op.regions[0] if op.regions and not isinstance(op, Generic) else ()
        if len(blocks) > 1 and all(b.ops for b in blocks) and not all(b.ops[-1].successors for b in blocks):
            yield op.uid


def straighten(module: Module, uids: Sequence[int]) -> Module:
    def straight(owner: Op, region: Region) -> Region:
        end = next(block.ops[-1] for block in reversed(region) if not block.ops[-1].successors)
        return (region[0]._replace(ops=(*(op for block in region for op in block.ops[:-1]), end)),)

    return with_first_regions(module, set(uids), straight)


STRAIGHTEN = module_pass("straight line", functions, straighten)
