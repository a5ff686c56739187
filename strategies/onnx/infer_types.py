"""A script for the sandbox, since shape inference can crash: writes the types of all values of repro.onnx to `types`.

It exits 0 where the model is consistent, and 3 where the types are only a best effort.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import onnx
from onnx.shape_inference import InferenceError, infer_shapes


def declared(graph: onnx.GraphProto) -> Iterator[onnx.ValueInfoProto]:
    yield from (*graph.input, *graph.output, *graph.value_info)
    for node in graph.node:
        for attribute in node.attribute:
            for body in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from declared(body)


def main() -> int:
    data = Path("repro.onnx").read_bytes()
    try:
        model, status = infer_shapes(data, check_type=True, strict_mode=True, data_prop=True), 0
    except InferenceError:
        model, status = infer_shapes(data), 3
    Path("types").write_bytes(onnx.GraphProto(value_info=declared(model.graph)).SerializeToString())
    return status


if __name__ == "__main__":
    sys.exit(main())
