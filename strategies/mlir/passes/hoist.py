"""Replace an op by the body of one of its regions, or empty that region."""

from collections.abc import Iterator, Sequence

from reducer.contracts import Pace

from ..editing import module_pass
from ..functions import is_function
from ..ir import Block, Generic, Op, defined_in, inputs, is_container, is_terminator, outputs, rewrite, walk
from ..mend import Fill, alias, mended
from ..module import Module
from ..stand_ins import constant
from ..syntax import ALIAS, BOUND

Place = tuple[int, int]  # This is an op, and the number of one of its regions.


def bodies(module: Module) -> Iterator[Place]:
    only = module.root.children() if len(module.root.children()) == 1 else []
    for op in walk(module.root.children()):
        if op.binds or (op in only and is_container(op)):
            # The custom form hides the types of a region's arguments, and the tool would put a lone module back.
            continue
        for at, region in enumerate(op.regions):
            if (
                len(region) == 1
                and len(region[0].ops) > (not is_container(op))
                and not (is_function(op) and region[0].arguments)
            ):
                yield op.uid, at


def with_unique_names(op: Op, block: Block) -> Block:
    """Sibling regions reuse names, which would clash once both are in one block."""
    names = {name: f"%h{op.uid}_{name[1:]}" for name in defined_in((block,))}

    if not names:
        return block

    def renamed(each: Op) -> list[Op]:
        return [each.renamed(names).but(results=tuple(names.get(name, name) for name in each.results))]

    ops = rewrite(op.but(regions=((block,),)), renamed).regions[0][0].ops
    return Block("", tuple((names[name], kind) for name, kind in block.arguments), ops)


def hoist(module: Module, places: Sequence[Place]) -> Module:
    chosen = dict(reversed(places))

    def lifted(op: Op) -> list[Op] | None:
        if op.uid not in chosen:
            return None
        block = with_unique_names(op, op.regions[chosen[op.uid]][0])
        ends = is_terminator(block.ops[-1], block, op)
        # A loop's carried values are its last operands and its last arguments.
        starts = [
            (a, name) for a, (name, kind) in zip(block.arguments[::-1], inputs(op)[::-1], strict=False) if a[1] == kind
        ]
        yields = zip(outputs(op)[::-1], inputs(block.ops[-1])[::-1] if ends else [], strict=False)
        body = [new for each in block.ops[: -1 if ends else None] for new in lifted(each) or [each]]
        return [*alias(starts), *body, *alias([(result, name) for result, (name, kind) in yields if result[1] == kind])]

    return mended(module, rewrite(module.root, lifted), Fill.NEAREST)


def last_iterations(module: Module) -> list[tuple[int, int]]:
    """Each loop with the last index that it may have. A wrong value often shows only there.

    Loops that yield tend only to read the result out, and may need the others as they are, so they go first.
    """
    ops = list(walk([module.root])) if module.runs else []
    definitions = {name: op for op in ops if not op.regions for name in op.results}
    loops = []
    for op in ops:
        if len(op.regions) == 1 and len(op.regions[0]) == 1 and not is_function(op) and op.regions[0][0].arguments:
            texts = [*op.parts, *(definitions[name].parts[0] for name in op.operands if name in definitions)]
            texts += [module.aliases.get(name, "") for name in ALIAS.findall(" ".join(op.parts))]
            if (bound := max(map(int, BOUND.findall(" ".join(texts))), default=0)) > 1:
                loops.append((op, bound - 1))
    return [(op.uid, index) for op, index in [each for each in loops if each[0].results] or loops]


def one_iteration(module: Module, edits: Sequence[tuple[int, int]]) -> Module:
    indices = dict(edits)

    def fixed(op: Op) -> list[Op] | None:
        if op.uid not in indices:
            return None
        [[block]] = op.regions
        index = constant(*block.arguments[0], str(indices[op.uid]), module.root)
        return [op.but(regions=((Block("", block.arguments[1:], (index, *block.ops)),),))]

    return hoist(module.with_root(rewrite(module.root, fixed)), [(uid, 0) for uid in indices])


def optional_regions(module: Module) -> Iterator[Place]:
    """Such as the `else` of an op that yields nothing."""
    for op in walk([module.root]):
        if isinstance(op, Generic) and not op.results:
            yield from ((op.uid, at) for at, region in enumerate(op.regions) if at and region)


def empty(module: Module, places: Sequence[Place]) -> Module:
    def emptied(op: Op) -> list[Op] | None:
        regions = tuple(() if (op.uid, at) in places else region for at, region in enumerate(op.regions))
        return None if regions == op.regions else [op.but(regions=regions)]

    return module.with_root(rewrite(module.root, emptied))


HOIST = module_pass("hoist", bodies, hoist)
LAST_ITERATION = module_pass("last iteration", last_iterations, one_iteration, Pace.EACH, fine=True)
REGIONS = module_pass("regions", optional_regions, empty, fine=True)
