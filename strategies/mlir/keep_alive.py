"""Compilers drop dead code before they reach the bug, so what has lost its last use needs a new one.

A function returns such values, and a kernel stores them. A function that has lost its last caller becomes public.
"""

import re

from . import functions
from .dialects import RETURNING_FUNCTIONS, STORING_FUNCTIONS
from .ir import Block, Generic, Op, defined_in, fresh_uid, is_container, outputs, used_in, with_blocks
from .module import Module

_STORABLE = re.compile(r"(tensor<(?:\d+x)+)?(b?f\d+\w*|i\d+)([,>].*)?")


def with_orphans_public(before: Module, after: Module) -> Module:
    def changed(op: Op) -> Op:
        if is_container(op):
            return with_blocks(op, lambda block: block._replace(ops=tuple(map(changed, block.ops))))
        orphan = functions.is_function(op) and op.regions and before.is_used(op) and not after.is_used(op)
        return functions.published(op) if orphan else op

    return after.with_root(changed(after.root)) if "private" in after.body else after


def _only_exit(function: Op) -> Block | None:
    exits = [block for block in function.regions[0] if block.ops and functions.is_return(block.ops[-1])]
    return exits[0] if len(exits) == 1 else None


def without_lost_uses(function: Op) -> Op:
    """Stop returning what is no longer defined."""
    last = _only_exit(function) if function.name in RETURNING_FUNCTIONS and function.regions else None
    if not last or not isinstance(function, Generic):
        return function
    defined = defined_in(function.regions[0])
    return functions.with_returns(function, [at for at, name in enumerate(last.ops[-1].operands) if name in defined])


def with_uses(function: Op, alive: frozenset[str]) -> Op:
    last = _only_exit(function) if function.regions else None
    if not last or not isinstance(function, Generic):
        return function
    entry, lost = function.regions[0][0], alive - used_in(function.regions[0])
    dominating = entry.ops if last is entry else entry.ops + last.ops
    # A value made from nothing, such as a constant, is not worth keeping alive for its own sake.
    orphans = [value for op in dominating if not lost.isdisjoint(op.results) and op.captures for value in outputs(op)]
    if orphans and function.name in RETURNING_FUNCTIONS:
        return functions.with_returns(function, range(len(last.ops[-1].operands)), orphans)
    return _storing(function, last, orphans) if function.name in STORING_FUNCTIONS else function


def _storing(kernel: Generic, last: Block, values: list[tuple[str, str]]) -> Op:
    stores, pointers, (store, pointer) = [], [], STORING_FUNCTIONS[kernel.name]
    for name, kind in values:
        if hit := _STORABLE.fullmatch(kind):
            pointers.append(
                (f"%to_{name[1:].replace('#', '_')}", f"{hit[1] or ''}{pointer.format(hit[2])}{hit[3] or ''}")
            )
            stores.append(Generic.of(fresh_uid(name), store, [pointers[-1], (name, kind)]))
    if not stores:
        return kernel
    ending = last._replace(ops=(*last.ops[:-1], *stores, last.ops[-1]))
    body = tuple(ending if block is last else block for block in kernel.regions[0])
    taken = {name for name, _ in body[0].arguments}
    return functions.with_arguments(
        kernel.but(regions=(body,)), None, [each for each in pointers if each[0] not in taken]
    )
