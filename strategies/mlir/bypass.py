"""Replace an op by one of its own operands of the same type."""

from collections.abc import Iterator, Sequence

from reducer.contracts import Pace

from .editing import module_pass
from .ir import Op, outputs, rewrite, walk
from .mend import alias, mended
from .module import Module


def shortcuts(module: Module) -> Iterator[tuple[int, str]]:
    for op in walk([module.root]):
        if len(op.results) == 1:  # the custom form does not say an operand's type, so there any may do
            alike = (
                name
                for name, kind in zip(op.operands, op.operand_types, strict=False)
                if kind in ("", op.result_types[0])
            )
            yield from ((op.uid, name) for name in dict.fromkeys(alike))


def bypass(module: Module, edits: Sequence[tuple[int, str]]) -> Module:
    chosen = dict(reversed(edits))

    def skipped(op: Op) -> list[Op] | None:
        return alias([(outputs(op)[0], chosen[op.uid])]) if op.uid in chosen else None

    return mended(module, rewrite(module.root, skipped))


BYPASS = module_pass("bypass", shortcuts, bypass, Pace.EACH, fine=True)
