"""Shrink a generated model of 3 GB, and report the reducer's own peak memory.

usage: python benchmarks/large_onnx.py ORT_PYTHON [GIGABYTES]

ORT_PYTHON has onnxruntime 1.32, which fails to fuse Relu and Clip on doubles. The model is deleted afterwards.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

WIDTH = 2048
# Linux counts the memory of the process that forked into a child's ru_maxrss, and not into its VmHWM.
SHRINK = """import re, sys, reducer
reducer.shrink(sys.argv[1], python=sys.argv[2], output=sys.argv[3], jobs=2, timeout=600)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""


def write_model(path: Path, layers: int) -> None:
    """A stack of dense layers. Each has the ops of the fault, so that neither a name nor a rare op gives it away."""
    nodes, weights, x = [], [], "x"
    block = (np.random.default_rng(0).standard_normal((WIDTH, WIDTH)) / WIDTH**0.5).astype("f").tobytes()
    with path.with_suffix(".data").open("wb") as data:
        for layer in range(layers):
            weight = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH])
            weight.data_location = TensorProto.EXTERNAL
            for key, value in (
                ("location", path.with_suffix(".data").name),
                ("offset", data.tell()),
                ("length", len(block)),
            ):
                weight.external_data.add(key=key, value=str(value))
            data.write(block)
            element = TensorProto.DOUBLE if layer == 2 * layers // 3 else TensorProto.FLOAT
            weights += [weight, helper.make_tensor(f"low{layer}", element, [], [0.5])]
            nodes += [
                helper.make_node("MatMul", [x, f"w{layer}"], [f"m{layer}"]),
                helper.make_node("Cast", [f"m{layer}"], [f"d{layer}"], to=element),
                helper.make_node("Relu", [f"d{layer}"], [f"r{layer}"]),
                helper.make_node("Clip", [f"r{layer}", f"low{layer}"], [f"c{layer}"]),
                helper.make_node("Cast", [f"c{layer}"], [x := f"y{layer}"], to=TensorProto.FLOAT),
            ]
    first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, WIDTH]) for name in ("x", x))
    graph = helper.make_graph(nodes, "large", [first], [last], weights)
    model: onnx.ModelProto = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())


def main(python: str, gigabytes: str = "3") -> None:
    with tempfile.TemporaryDirectory() as folder:
        model, bundle = Path(folder, "model.onnx"), Path(folder, "bundle")
        write_model(model, round(float(gigabytes) * 2**30 / (4 * WIDTH**2)))
        peak = int(subprocess.check_output([sys.executable, "-c", SHRINK, model, python, bundle]))
        report = json.loads((bundle / "report.json").read_text())
    before, after = report["before"], report["after"]
    print(
        f"{before['bytes'] / 2**30:.2f} GiB, {before['units']} nodes -> {after['bytes']} bytes, {after['units']} nodes"
    )
    print(f"{report['status']}, {report['calls']} calls, {report['seconds']:.0f} s, peak memory {peak / 1024:.0f} MiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
