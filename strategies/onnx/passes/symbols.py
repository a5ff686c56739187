"""Give symbolic dimensions of the inputs the size that they have in the run."""

from collections.abc import Sequence

from reducer.contracts import Case, Pace, Pass, Session

from .. import protos
from ..facts import feeds
from ..model import Model

AS_FED = 0


def list_sizes(case: Case[Model], session: Session) -> list[int]:
    """The sizes of the run come first. A script whose values are not known most often chooses 1."""
    inputs = protos.fed(case.program.proto.graph)
    return [AS_FED, 1] if any(None in (protos.extents(port.type) or ()) for port in inputs) else []


def fix(case: Case[Model], sizes: Sequence[int], session: Session) -> Case[Model]:
    model, draft = case.program, case.program.draft()
    inputs, symbols = protos.fed(draft.graph), dict[str, int]()
    values = feeds(case, session) if sizes[0] == AS_FED else model.values
    for port in sorted(inputs, key=lambda port: port.name not in values):
        given = values.get(port.name)
        for axis, extent in enumerate(protos.extents(port.type) or ()):
            dim = port.type.tensor_type.shape.dim[axis]
            if extent is None:
                size = symbols.get(dim.dim_param, 1) if given is None else given.shape[axis]
                symbols.update({dim.dim_param: size} if dim.dim_param else {})
                dim.dim_value = size
    for graph in protos.graphs(draft.graph):
        for port in (*graph.input, *graph.output, *graph.value_info):
            for dim in port.type.tensor_type.shape.dim:
                if dim.dim_param in symbols:
                    dim.dim_value = symbols[dim.dim_param]
    return case.with_program(model.revised(draft))


SYMBOLS = Pass("symbolic dimensions", list_sizes, fix, Pace.CHOOSE)
