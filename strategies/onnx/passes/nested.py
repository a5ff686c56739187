"""Remove nodes inside bodies, for a failure that needs the If, Loop or Scan around it."""

from collections.abc import Sequence

import numpy as np
from onnx import numpy_helper

from reducer.contracts import Case, Pass, Session

from .. import protos, tensors
from ..inference import inferred
from ..model import Model


def list_nested(case: Case[Model], session: Session) -> list[str]:
    return [protos.key(node) for body in list(protos.graphs(case.program.proto.graph))[1:] for node in body.node]


def remove(case: Case[Model], keys: Sequence[str], session: Session) -> Case[Model] | None:
    """A body can read the model's inputs, but cannot hand one on as its own output: that becomes a constant."""
    model, gone = case.program, set(keys)
    types, draft = inferred(model, session).types, model.draft()
    for body in reversed(list(protos.graphs(draft.graph))[1:]):
        lost = [name for node in body.node if protos.key(node) in gone for name in node.output]
        protos.retain(body.node, lambda node: protos.key(node) not in gone)
        protos.forget(body, set(lost), inputs=False)
        needed, outputs = protos.used(body), {port.name for port in body.output}
        for name in filter(needed.__contains__, lost):
            dims = protos.extents(types.get(name))
            if dims is None:
                return None
            if name in outputs:
                dtype = tensors.dtype_of(types[name].tensor_type.elem_type)
                ones = np.full([1 if dim is None else dim for dim in dims], "" if dtype.kind == "O" else 1, dtype)
                body.initializer.append(numpy_helper.from_array(ones, name))
            else:
                draft.graph.input.append(protos.port(name, types[name]))
    results = {name for node in protos.all_nodes(draft.graph.node) for name in node.output}
    protos.sweep(
        draft, (model.used | {port.name for port in draft.graph.input[len(model.proto.graph.input) :]}) - results
    )
    return case.with_program(model.revised(draft))


NESTED = Pass("nodes in bodies", list_nested, remove)
