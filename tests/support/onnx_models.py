"""Small models for the tests: generated ones, and faults buried in filler."""

import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def parse(text, opset=17, ir_version=8, functions=""):
    local = ', "local" : 1' if functions else ""
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["" : {opset}{local}]>{text}{functions}')


def filler(source, target, count=7):
    """Nodes that keep the type of a float tensor."""
    names = [source, *(f"{target}_{n}" for n in range(count - 1)), target]
    kinds = ("Tanh", "Neg", "Sin")
    return "\n".join(f"{names[n + 1]} = {kinds[n % 3]}({names[n]})" for n in range(count))


def op_types(model):
    def walk(graph):
        for node in graph.node:
            yield node.op_type
            for attribute in node.attribute:
                yield from walk(attribute.g)

    return list(walk(model.graph))


def generated(seed):
    """A valid model over matrices, with weights, shape constants, a symbolic dimension, branches and loops."""
    rng, nodes, weights = random.Random(seed), [], []
    rows = rng.choice([3, 8])
    values = {"in": (rows, 6)}

    def weight(array):
        weights.append(numpy_helper.from_array(array, f"weight{len(weights)}"))
        return weights[-1].name

    def floats(*shape):
        return weight(np.random.default_rng(seed).standard_normal(shape).astype("f"))

    def info(name, shape, element=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, element, shape)

    def body(source, shape, kind, inputs=(), outputs=()):
        inner = [helper.make_node(kind, [source], ["a"]), helper.make_node("Mul", ["a", source], ["b"])]
        return helper.make_graph(inner, "body", list(inputs), [*outputs, info("b", shape)])

    for number in range(rng.randint(4, 9)):
        source, out = rng.choice(list(values)[-3:]), f"value{number}"
        shape = height, width = values[source]
        kind = rng.choice(
            ["Relu", "LeakyRelu", "Add", "MatMul", "Gemm", "Transpose", "Reshape", "Concat", "If", "Loop"]
        )
        operands, attributes = [source], {}
        if kind == "LeakyRelu":
            attributes = {"alpha": 0.2}
        elif kind == "Add":
            operands.append(rng.choice([name for name in values if values[name] == shape] + [floats(width)]))
        elif kind in ("MatMul", "Gemm"):
            shape = height, rng.choice([4, 6])
            operands += [floats(width, shape[1]), *[floats(shape[1])] * (kind == "Gemm")]
        elif kind in ("Transpose", "Reshape"):
            shape = width, height
            operands += [weight(np.array(shape))] if kind == "Reshape" else []
        elif kind == "Concat":
            shape, operands, attributes = (height, 2 * width), [source, source], {"axis": 1}
        elif kind == "If":
            operands = [weight(np.array(True))]
            attributes = {"then_branch": body(source, shape, "Abs"), "else_branch": body(source, shape, "Neg")}
        elif kind == "Loop":
            going = info("go", [], TensorProto.BOOL)
            inputs = [info("turn", [], TensorProto.INT64), going, info("carried", shape)]
            operands = [weight(np.array(2)), weight(np.array(True)), source]
            attributes = {"body": body("carried", shape, "Tanh", inputs, [going])}
        nodes.append(helper.make_node(kind, operands, [out], f"node{number}", **attributes))
        values[out] = shape
    read = {name for node in nodes for name in node.input}
    outputs = [info(name, shape) for name, shape in values.items() if name not in read and name != "in"]
    graph = helper.make_graph(nodes, "generated", [info("in", [rows if rows == 3 else "batch", 6])], outputs, weights)
    graph.value_info.extend(info(name, shape) for name, shape in values.items() if name in read and name != "in")
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)], producer_name="tests")
