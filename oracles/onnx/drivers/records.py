"""What the drivers for ONNX tell the reducer."""

from dataclasses import dataclass

from ...common.drivers.runtime import Record


@dataclass(frozen=True)
class Stage(Record):
    """The comparison begins this part of its work."""

    name: str


@dataclass(frozen=True)
class Refusal(Record):
    """ONNX's own checker or evaluator does not accept the model or its values."""

    reason: str


@dataclass(frozen=True)
class Parameter(Record):
    """An input of a few numbers, such as axes or scales, and an op that reads it."""

    name: str
    op: str
