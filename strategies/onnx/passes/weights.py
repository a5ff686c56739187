"""Turn weights into inputs, whose values can then be left out altogether."""

from collections.abc import Sequence

from onnx import helper

from reducer.contracts import Case, Pass, Session

from .. import protos, tensors
from ..model import Model
from ..roles import meaningful


def list_weights(case: Case[Model], session: Session) -> list[str]:
    kept = meaningful(case.program).union(case.program.cache.defaults)
    weights = (each for name, each in case.program.initializers.items() if name not in kept)
    return [each.name for each in weights if tensors.is_native(each.data_type) and not tensors.is_structure(each)]


def to_inputs(case: Case[Model], names: Sequence[str], session: Session) -> Case[Model]:
    model, draft, values = case.program, case.program.draft(), dict(case.program.values)
    protos.forget(draft.graph, set(names), inputs=True)
    room = tensors.PORTABLE_BYTES
    for tensor in sorted((model.initializers[name] for name in names), key=tensors.byte_size):
        draft.graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        room -= tensors.byte_size(tensor)
        if room >= 0 and (array := tensors.array_of(tensor, model.links)) is not None:
            values.setdefault(tensor.name, array)
    return case.with_program(model.revised(draft, values))


WEIGHTS = Pass("weights to inputs", list_weights, to_inputs)
