"""Put a function's body in the place of its only call, and drop the function."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reducer.contracts import Pace

from .. import syntax
from ..editing import module_pass
from ..functions import is_function
from ..ir import Generic, Op, outputs, rewrite, walk
from ..mend import alias, mended
from ..module import Module
from .drop_symbols import members
from .hoist import with_unique_names


def called_once(module: Module) -> Iterator[int]:
    mentions = Counter(syntax.SYMBOL.findall(module.body))
    called = {op.attribute("callee") for op in walk([module.root]) if isinstance(op, Generic) and not op.regions}
    for op in members(module.root):
        plain = isinstance(op, Generic) and is_function(op) and len(op.regions[0]) == 1
        if plain and op.symbol in called and mentions[op.symbol or ""] == 1 and f"{op.symbol}" not in _names(op):
            yield op.uid


def _names(op: Op) -> list[str]:
    return syntax.SYMBOL.findall(op.text)


def inline(module: Module, uids: Sequence[int]) -> Module:
    callees = {op.symbol: op for op in members(module.root) if op.uid in uids}

    def expanded(op: Op) -> list[Op] | None:
        if op.uid in uids:
            return []
        name = op.attribute("callee") if isinstance(op, Generic) else None
        if not name or name not in callees:
            return None
        block = with_unique_names(callees[name], callees[name].regions[0][0])
        *body, ending = block.ops
        passed = alias(list(zip(block.arguments, op.operands, strict=False)))
        returned = alias(list(zip(outputs(op), ending.operands, strict=False)))
        return [*passed, *(new for each in body for new in expanded(each) or [each]), *returned]

    return mended(module, rewrite(module.root, expanded))


INLINE = module_pass("inline", called_once, inline, Pace.HALVE, fine=True)
