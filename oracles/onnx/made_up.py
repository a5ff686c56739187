"""Values that a driver makes up may not suit a model, and then its failure is no bug."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from reducer.contracts import Case, Observation

from .drivers.records import Parameter, Refusal
from .oracle import OnnxOracle, evaluator_job, saved_values
from .settings import with_settings

# A decoder needs its lengths to add up, and an image model needs room for its strides.
OTHER_VALUES = ({"values": "zeros"}, {"values": "positive"})
OTHER_SIZES = (
    *({"dim.*": "1"}, {"dim.*past*": "0"}, {"dim.*past*": "0", "dim.*": "1"}),
    {"dim.*": "64", "dim.*batch*": "1", "dim.N": "1", "dim.*channel*": "3"},
)


def values(oracle: OnnxOracle, case: Case[Any]) -> dict[str, Any]:
    given = saved_values(case.files)
    return {name: value for name, value in oracle.feeds(case).items() if name not in given}


def other_settings(oracle: OnnxOracle, seen: Observation) -> Iterator[Mapping[str, str]]:
    """Each makes up other values than all before it. No size excuses a signal, and what the user set stays."""
    is_exception = seen.signature and seen.signature.kind == "exception"
    tried = set()
    for changes in ({}, *OTHER_VALUES, *(OTHER_SIZES if is_exception else ())):
        made = values(oracle, with_settings(seen.case, changes)).values()
        fingerprint = repr([(getattr(value, "shape", None), value) for value in made])
        if changes and changes.keys().isdisjoint(oracle.request.options.settings) and fingerprint not in tried:
            yield changes
        tried.add(fingerprint)


def may_steer(oracle: OnnxOracle, case: Case[Any]) -> bool:
    """Large floating-point inputs of a fixed shape steer nothing, so they are hardly ever at fault."""
    from .drivers.model_io import PARAMETER_ELEMENTS

    resized = values(oracle, with_settings(case, {"dim.*": "1"}))
    return not all(
        hasattr(value, "dtype")
        and value.dtype.kind == "f"
        and value.size > PARAMETER_ELEMENTS
        and value.shape == resized[name].shape
        for name, value in values(oracle, case).items()
    )


def why_unsuitable(oracle: OnnxOracle, seen: Observation) -> str | None:
    """A second reason to blame the values, beside the failure of the unoptimised run."""
    assert seen.signature
    run = oracle.run(evaluator_job(seen.case))
    if Refusal.last_in(run.records):
        return "ONNX's own evaluator fails on them too"
    named, made = set(re.findall(r"\w+", seen.signature.excerpt)), values(oracle, seen.case)
    steering = (each for each in Parameter.all_in(run.records) if each.name in made and each.op in named)
    return next((f"the input {each.name!r} is a parameter of that {each.op}" for each in steering), None)
