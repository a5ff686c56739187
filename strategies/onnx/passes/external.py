"""Let go of the input's data files, once little of them is in use."""

from collections.abc import Sequence

from reducer.contracts import Case, Pace, Pass, Session

from .. import protos, tensors
from ..model import Model

PACKED_BYTES = 128 << 20  # At most this much is held in memory to spare the bundle a copy of the whole file.
ALIGNMENT = 64


def list_methods(case: Case[Model], session: Session) -> list[str]:
    model = case.program
    external = filter(tensors.is_external, protos.all_tensors(model.proto)) if model.linked else ()
    size = sum(map(tensors.byte_size, external))
    return [
        method for method, limit in (("embed", tensors.PORTABLE_BYTES), ("pack", PACKED_BYTES)) if 0 < size <= limit
    ]


def list_embedding(case: Case[Model], session: Session) -> list[str]:
    return [method for method in list_methods(case, session) if method == "embed"]


def detach(case: Case[Model], methods: Sequence[str], session: Session) -> Case[Model]:
    model, draft, packed = case.program, case.program.draft(), bytearray()
    for tensor in filter(tensors.is_external, protos.all_tensors(draft)):
        if methods[0] == "embed":
            tensors.embed(tensor, model.links)
        else:
            data = tensors.external_bytes(tensor, model.links)
            packed += bytes(-len(packed) % ALIGNMENT)
            tensors.point_at(tensor, "repro.data", len(packed), len(data))
            packed += data.data
    return case.with_program(Model(draft, model.values, {"repro.data": bytes(packed)} if packed else {}))


EMBED = Pass("external data", list_embedding, detach, Pace.CHOOSE, shortcut=True)
PACK = Pass("external data", list_methods, detach, Pace.CHOOSE)
