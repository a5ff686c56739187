"""Random kernel graphs that Mirage's builder accepts."""

import itertools
import random

from reducer.strategies.graph import plain_json
from reducer.strategies.graph.program import Form, GraphProgram

from reducer.contracts import Case, Command


def document(seed):
    rng, ops, numbers = random.Random(seed), [], itertools.count()

    def op(level, kind, inputs, shape, **attrs):
        value = {"name": f"n{next(numbers)}", "shape": list(shape), "dtype": "float16"}
        level.append({"op": kind, "inputs": inputs, "outputs": [value], "attrs": attrs})
        return value["name"]

    def weight(rows, columns):
        return op(ops, "input", [], (rows, columns), **rng.choice([{}, {"strides": [1, rows]}]))

    width, x = 64, op(ops, "input", [], (16, 64))
    for _ in range(rng.randint(3, 7)):
        kind = rng.choice(["exp", "add", "mul", "matmul", "rms_norm", "reduction", "customized", "customized"])
        if kind == "exp":
            x = op(ops, kind, [x], (16, width))
        elif kind in ("add", "mul"):
            x = op(ops, kind, [x, weight(rng.choice([1, 16]), width)], (16, width))
        elif kind == "rms_norm":
            x = op(ops, kind, [x], (16, width), normalized_shape=[width])
        elif kind == "reduction":
            x = op(ops, "div", [x, op(ops, kind, [x], (16, 1), dim=1)], (16, width))
        elif kind == "matmul":
            w, width = weight(width, wider := rng.choice([32, 128])), wider
            x = op(ops, kind, [x, w], (16, width))
        else:
            body, w = [], weight(width, 64)
            tx = op(body, "input", [x], (16, width // 4), input_map=[-1, -1, -1], forloop_dim=1)
            tw = op(body, "input", [w], (width // 4, 32), input_map=[1, -1, -1], forloop_dim=0)
            product = op(body, "matmul", [op(body, "silu", [tx], (16, width // 4)), tw], (16, 32))
            total = op(body, "forloop_accum", [product], (16, 32))
            scaled = op(body, "div", [total, op(body, "forloop_accum", [tx], (16, 1), acc="rms")], (16, 32))
            x, width = op(body, "output", [op(body, "exp", [scaled], (16, 32))], (16, 64), output_map=[1, -1, -1]), 64
            block = {"grid_dim": [2, 1, 1], "block_dim": [256, 1, 1], "forloop_range": 4, "reduction_dimx": 64}
            ops.append({"op": kind, "attrs": block, "body": body})
    return {"format": "reducer-graph", "dialect": "mirage", "ops": [*ops, {"op": "output", "inputs": [x]}]}


def generated(seed, form=Form.SCRIPT, dialect="mirage"):
    return Case(GraphProgram([plain_json.read({**document(seed), "dialect": dialect})], form), Command(()))


def candidates(case, passes, session):
    for step in passes:
        edits = list(step.edits(case, session))
        subsets = [[edit] for edit in edits[:12]] + ([edits[::2]] if edits and step.pace.name == "HALVE" else [])
        yield from ((step.name, new) for subset in subsets if (new := step.apply(case, subset, session)))
