"""simplify_with_egglog.py GRAPH: simplify the integer expressions of a graph by equality saturation."""
from __future__ import annotations

import json
import sys

from egglog import EGraph, Expr, StringLike, i64, i64Like, rewrite, vars_


class Term(Expr):
    def __init__(self, value: i64Like) -> None: ...
    @classmethod
    def variable(cls, name: StringLike) -> Term: ...
    def add(self, other: Term) -> Term: ...
    def sub(self, other: Term) -> Term: ...
    def mul(self, other: Term) -> Term: ...
    def div(self, other: Term) -> Term: ...


x, y = vars_("x y", Term)
i, j = vars_("i j", i64)
egraph = EGraph()
egraph.register(
    rewrite(x.add(y)).to(y.add(x)),
    rewrite(x.mul(y)).to(y.mul(x)),
    rewrite(x.sub(x)).to(Term(0)),
    rewrite(x.add(Term(0))).to(x),
    rewrite(x.mul(Term(1))).to(x),
    rewrite(Term(i).add(Term(j))).to(Term(i + j)),
    rewrite(Term(i).div(Term(j))).to(Term(i / j)),
)

terms, outputs = {}, []
for op in json.load(open(sys.argv[1]))["ops"]:
    operands = [terms[name] for name in op.get("inputs", [])]
    if op["op"] == "output":
        outputs += operands
        continue
    name = op["outputs"][0]["name"]
    if op["op"] == "input":
        term = Term.variable(name)
    elif op["op"] == "constant":
        term = Term(op.get("attrs", {}).get("value", 1))
    else:
        term = getattr(operands[0], op["op"])(operands[1])
    terms[name] = egraph.let(name, term)

egraph.run(6)
for output in outputs:
    egraph.extract(output)
