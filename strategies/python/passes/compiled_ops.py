"""Compile an op itself, where a lambda does nothing but call it, and give it one size where it takes several.

`torch.compile(lambda x: F.interpolate(x, [2, 2]))(image)` becomes `torch.compile(F.interpolate)(image, 2)`.
"""

import ast
from collections.abc import Iterator

from reducer.contracts import Constraint, Pace

from ..rebuilding import rebuild
from ..rewrites import Rewrite, rewriting
from ..scopes import Index
from ..syntax import has_call, is_literal


def compiled_ops(index: Index) -> Iterator[Rewrite]:
    for call in index.every(ast.Call):
        match call:
            case ast.Call(ast.Call(compiler, [ast.Lambda(parameters, ast.Call(op) as inner) as wrapper]), given, []):
                names = [parameter.arg for parameter in parameters.args]
                if index.qualified(compiler) != "torch.compile" or not index.is_library(op) or len(names) != len(given):
                    continue
                values = dict(zip(names, given, strict=True))
                uses = {n: values[n.id] for n in ast.walk(inner) if isinstance(n, ast.Name) and n.id in values}
                if not any(map(has_call, (*inner.args, *inner.keywords))):  # Such a call would no longer be compiled.
                    yield Rewrite(call, {call: rebuild(inner, {**uses, op: rebuild(call.func, {wrapper: op})})})
            case ast.Call(ast.Call(compiler), given, keywords) if index.qualified(compiler) == "torch.compile":
                for row in (*given, *(keyword.value for keyword in keywords)):
                    if isinstance(row, ast.List | ast.Tuple) and row.elts and is_literal(row):
                        yield Rewrite(row, {row: row.elts[0]})


COMPILED_OPS = rewriting("compiled ops", compiled_ops, Pace.EACH, changes=Constraint.MEANING)
