"""Drop blocks. A branch to one goes on to the first block that is left beyond it, which keeps dominance as it was."""

from collections import deque
from collections.abc import Iterator, Sequence

from ..control_flow import Edge, Place, by_label, fresh_edge, graphs, redirected, with_graphs
from ..editing import module_pass
from ..ir import Block, Op, Region
from ..module import Module


def places(module: Module) -> Iterator[Place]:
    return ((op.uid, block.label) for op, region in graphs(module) for block in region[1:])


def drop(module: Module, chosen: Sequence[Place]) -> Module:
    gone = set(chosen)

    def contracted(owner: Op, region: Region) -> list[Block]:
        blocks = by_label(region)

        def beyond(label: str, source: str) -> Edge | None:
            """Forwards if it can: going back would cut off what follows a loop."""
            seen, pending, left = {label}, deque([label]), list[str]()
            while pending:
                for following in blocks[pending.popleft()].ops[-1].successors:
                    if following not in seen:
                        seen.add(following)
                        (pending if (owner.uid, following) in gone else left).append(following)
            onward = [each for each in left if order[each] > order[source]]
            return fresh_edge(blocks[min(onward, key=order.__getitem__) if onward else left[0]]) if left else None

        def rerouted(block: Block) -> Block:
            def change(old: list[Edge]) -> list[Edge]:
                new = (beyond(edge[0], block.label) if (owner.uid, edge[0]) in gone else edge for edge in old)
                return [edge for edge in new if edge]

            return redirected(block, blocks, owner, change)

        order = {block.label: at for at, block in enumerate(region)}
        return [rerouted(block) for block in region if (owner.uid, block.label) not in gone]

    return with_graphs(module, {uid for uid, _ in gone}, contracted)


BLOCKS = module_pass("blocks", places, drop)
