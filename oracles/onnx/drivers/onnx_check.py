"""check.py strict|lenient MODEL [DATA_FILE=SIZE...]: the full checker of ONNX. It records the reason for a refusal.

Runtimes accept two things that the checker refuses: ops of their own in the default domain, and inputs or outputs of
no declared rank. A lenient check hides those from it, and judges the rest of the model.
"""

import sys
import textwrap

import onnx

from .records import Refusal

HIDDEN = "runtime"
LONGEST_REASON = 300  # The rest of a refusal repeats it for each later node.


def hide_own_ops(nodes, version: int) -> None:  # type: ignore[no-untyped-def]
    for node in nodes:
        if node.domain in ("", "ai.onnx"):
            try:
                onnx.defs.get_schema(node.op_type, version, "")
            except onnx.defs.SchemaError:
                node.domain = HIDDEN
        for attribute in node.attribute:
            hide_own_ops(attribute.g.node, version)


def main(how: str, path: str) -> int:
    for name, size in (word.split("=") for word in sys.argv[3:]):
        with open(name, "wb") as hole:
            hole.truncate(int(size))
    full = True
    if how == "lenient":
        model, path = onnx.load(path, load_external_data=False), "lenient.onnx"
        versions = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
        hide_own_ops(model.graph.node, max(versions, default=1))
        model.opset_import.add(domain=HIDDEN, version=1)
        for port in (*model.graph.input, *model.graph.output):
            if port.type.WhichOneof("value") in (None, "tensor_type") and not port.type.tensor_type.HasField("shape"):
                port.type.tensor_type.elem_type = port.type.tensor_type.elem_type or onnx.TensorProto.FLOAT
                port.type.tensor_type.shape.SetInParent()
                full = False
        with open(path, "wb") as file:
            file.write(model.SerializeToString())
    try:
        onnx.checker.check_model(path, full_check=full)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        Refusal(textwrap.shorten(str(error), LONGEST_REASON)).tell()
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:3]))
