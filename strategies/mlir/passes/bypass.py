"""Replace an op by one of its own operands of the same type."""

from collections.abc import Iterator, Sequence

from reducer.contracts import Pace

from ..editing import module_pass
from ..functions import is_function
from ..ir import Op, inputs, outputs, rewrite, walk
from ..mend import alias, guessed_types, mended
from ..module import Module


def shortcuts(module: Module) -> Iterator[tuple[int, str]]:
    """The custom form may not say a type, and then any operand may do."""
    owner = module.root
    for op in walk([module.root]):
        owner = op if is_function(op) else owner
        if len(op.results) == 1:
            kinds = ((name, kind or guessed_types(owner).get(name)) for name, kind in inputs(op))
            alike = (name for name, kind in kinds if not kind or op.result_types[0] in ("", kind))
            yield from ((op.uid, name) for name in dict.fromkeys(alike))


def bypass(module: Module, edits: Sequence[tuple[int, str]]) -> Module:
    chosen = dict(reversed(edits))

    def skipped(op: Op) -> list[Op] | None:
        return alias([(outputs(op)[0], chosen[op.uid])]) if op.uid in chosen else None

    return mended(module, rewrite(module.root, skipped))


BYPASS = module_pass("bypass", shortcuts, bypass, Pace.EACH, fine=True)
