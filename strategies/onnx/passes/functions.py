"""Inline local functions, so that every other pass reaches their nodes."""

from collections.abc import Collection, Sequence

from reducer.contracts import Case, Pace, Pass, Session

from ..model import Model
from ..reading import make_names_unique

Function = tuple[str, str]


def inlined(model: Model, functions: Collection[Function]) -> Model | None:
    import onnx_ir  # It is slow to import, and few models have functions.
    from onnx_ir.passes.common import InlinePass, RemoveUnusedFunctionsPass

    try:
        parsed = onnx_ir.from_proto(model.proto)
        InlinePass(criteria=lambda function: (function.domain, function.name) in functions)(parsed)
        RemoveUnusedFunctionsPass()(parsed)  # type: ignore[no-untyped-call]
        draft = onnx_ir.to_proto(parsed)
    except (ValueError, RuntimeError):  # The function's opsets differ from the model's, or it calls itself.
        return None
    make_names_unique(draft.graph)
    return model.revised(draft)


def list_functions(case: Case[Model], session: Session) -> list[Function]:
    return [(function.domain, function.name) for function in case.program.proto.functions]


def inline(case: Case[Model], functions: Sequence[Function], session: Session) -> Case[Model] | None:
    result = inlined(case.program, functions)
    return case.with_program(result) if result else None


FUNCTIONS = Pass("functions", list_functions, inline, Pace.EACH)
