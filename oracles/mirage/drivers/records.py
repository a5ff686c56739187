"""What the hooks in Mirage tell. Values are JSON, as `reducer.contracts.recording.BuilderCall` describes them."""

from __future__ import annotations

from dataclasses import dataclass

from ...common.drivers.runtime import Record


@dataclass(frozen=True)
class Began(Record):
    number: int
    name: str
    receiver: int | None
    arguments: str
    is_nested: bool


@dataclass(frozen=True)
class Returned(Record):
    number: int
    result: str
