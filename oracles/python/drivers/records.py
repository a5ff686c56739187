"""The probe's settings, and what it tells of a Python program. File names are those of the program's own files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...common.drivers.runtime import Record


@dataclass(frozen=True)
class Check(Record):
    """A setting for a program that fails its own check. The usual generators of random numbers are seeded first."""

    values: tuple[Any, ...] | None = None  # A run whose check fails on other values than these passes.
    is_ignored: bool = False  # A run that fails only its check passes.
    swap: tuple[int, ...] | None = None  # The first of these integers is replaced by the second in the script.
    # Instead, a run passes only if its check fails on `values`, and then holds after this swap.
    then_swap: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Checked(Record):
    values: tuple[Any, ...]  # The check that failed compared these.


@dataclass(frozen=True)
class Compare(Record):
    """Compare each call of each graph with the back end's reference. It is told back, to show that the run did so."""

    gradients: bool = False
    tolerance: float | None = None


@dataclass(frozen=True)
class Compared(Record):
    """One call of a compiled graph."""

    verdict: str  # This is the kind of the comparer's verdict.
    detail: str
    differs: bool
    is_exact: bool
    has_gradients: bool = False


@dataclass(frozen=True)
class Line(Record):
    file: str
    number: int


@dataclass(frozen=True)
class LinesCutShort(Record):
    """The program ran too long for all its lines to be followed."""


@dataclass(frozen=True)
class Value(Record):
    function: str
    chain: str  # It reads like `a.b.c`.
    source: str  # It is empty where the value is not simple.


@dataclass(frozen=True)
class OpenCall(Record):
    file: str
    code: str
    line: int


@dataclass(frozen=True)
class Stack(Record):
    calls: tuple[OpenCall, ...]  # The innermost comes first. The last of these records counts.


@dataclass(frozen=True)
class Escaped(Record):
    """The first exception has left the program."""

    files: tuple[str, ...]  # It came through these files below the program's last frame, the outermost first.
    is_check: bool
