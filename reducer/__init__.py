"""Shrink a program that crashes an ML compiler. The names below are the public Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bisection.run import Bisection, bisect
    from .bundle.report import Report
    from .checking import Check, check
    from .contracts import DoesNotFail, ReducerError
    from .explaining import explain
    from .shrinking import shrink
    from .signatures.logs import LogSignature, signature
    from .verifying import verify

# Loaded on first use, so that `reducer --help` and the pytest plug-in start at once.
_HOMES = {
    "bisection.run": ("Bisection", "bisect"),
    "bundle.report": ("Report",),
    "checking": ("Check", "check"),
    "contracts": ("DoesNotFail", "ReducerError"),
    "explaining": ("explain",),
    "shrinking": ("shrink",),
    "signatures.logs": ("LogSignature", "signature"),
    "verifying": ("verify",),
}
__all__ = [
    "Bisection",
    "Check",
    "DoesNotFail",
    "LogSignature",
    "ReducerError",
    "Report",
    "bisect",
    "check",
    "explain",
    "shrink",
    "signature",
    "verify",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
