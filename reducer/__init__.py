"""Shrink a program that crashes an ML compiler. The names below are the public Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bisection.search import Bisection
    from .bundle.report import Report
    from .commands.bisect import bisect
    from .commands.check import Check, check
    from .commands.explain import explain
    from .commands.run import record, run
    from .commands.shrink import shrink
    from .commands.signature import LogSignature, signature
    from .commands.triage import Bug, Triage, triage
    from .commands.verify import verify
    from .contracts import DoesNotFail, ReducerError
    from .recording.watch import Recorded

# Loaded on first use, so that `reducer --help` and the pytest plug-in start at once.
_HOMES = {
    "bundle.report": ("Report",),
    "bisection.search": ("Bisection",),
    "commands.bisect": ("bisect",),
    "commands.check": ("Check", "check"),
    "commands.explain": ("explain",),
    "commands.run": ("record", "run"),
    "commands.shrink": ("shrink",),
    "commands.signature": ("LogSignature", "signature"),
    "commands.triage": ("Bug", "Triage", "triage"),
    "commands.verify": ("verify",),
    "contracts": ("DoesNotFail", "ReducerError"),
    "recording.watch": ("Recorded",),
}
__all__ = [
    "Bisection",
    "Bug",
    "Check",
    "DoesNotFail",
    "LogSignature",
    "Recorded",
    "ReducerError",
    "Report",
    "Triage",
    "bisect",
    "check",
    "explain",
    "record",
    "run",
    "shrink",
    "signature",
    "triage",
    "verify",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
