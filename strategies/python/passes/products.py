"""Take one operand of a matrix product away, with all the code that made it."""

import ast
from collections.abc import Iterator

from reducer.contracts import Constraint, Pace

from .. import dialects
from ..rebuilding import copied
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import assign, callee, changed, fresh, is_kernel, name
from .slices import sink, sliced, spelt


def products(index: Index) -> Iterator[Rewrite]:
    for call in index.every(ast.Call):
        kernel = index.scope[call]
        if callee(call) not in dialects.PRODUCTS or len(call.args) < 2 or not is_kernel(kernel):
            continue
        statement = index.statement(call)
        for at, operand in enumerate(call.args[:2]):
            if body := _pipelined(index, statement, operand):
                yield Rewrite(call, {kernel: changed(kernel, body=body)}, ("alone", at))
            new = fresh("x", {variable.name for variable in index.variables.values()})
            twice = dict.fromkeys(call.args[:2], copied(operand) if isinstance(operand, ast.Name) else name(new))
            made = [] if isinstance(operand, ast.Name) else [assign(new, copied(operand))]
            yield Rewrite(call, {**twice, statement: [*made, statement]}, ("twice", at))


def _pipelined(index: Index, statement: ast.stmt, operand: ast.expr) -> list[ast.stmt]:
    """Only what makes the operand, in a loop that asks for the pipelining that the product used to bring."""
    loop, ranged, kept = index.parent[statement], spelt(index, dialects.PIPELINED_RANGES), sink(index, operand)
    if not (isinstance(loop, ast.For) and isinstance(loop.iter, ast.Call) and ranged and kept):
        return []
    lines = sliced(index, statement, kept, keeps=loop)
    inside = [line for line in lines if line is kept or loop in index.above(line)]
    outside = [line for line in lines if line not in inside]
    return [*outside, changed(loop, iter=changed(ranged, args=loop.iter.args), body=inside)]


PRODUCTS = rewriting("products", products, Pace.EACH, changes=Constraint.MEANING)
