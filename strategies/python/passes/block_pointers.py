"""Replace one of Triton's block pointers by a block of plain pointers, which needs no shape, strides or offsets."""

import ast
from collections.abc import Iterator

from reducer.contracts import Constraint, Pace

from .. import dialects
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import callee, dotted, expression


def block_pointers(index: Index) -> Iterator[Rewrite]:
    for call in index.every(ast.Call):
        if callee(call) != dialects.BLOCK_POINTER or not (language := dotted(call.func).rpartition(".")[0]):
            continue
        given = dict(zip(dialects.BLOCK_POINTER_PARAMETERS, call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if {"base", "block_shape"} <= given.keys():
            zeros = ast.Call(
                expression(f"{language}.zeros"), [given["block_shape"], expression(f"{language}.int32")], []
            )
            yield Rewrite(call, {call: ast.BinOp(given["base"], ast.Add(), zeros)})


BLOCK_POINTERS = rewriting("block pointers", block_pointers, Pace.HALVE, changes=Constraint.MEANING)
