"""Shrink a program that crashes an ML compiler. The names below are the public Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bundle.report import Report
    from .commands.bisect import Bisection, bisect
    from .commands.check import Check, check
    from .commands.explain import explain
    from .commands.shrink import shrink
    from .commands.signature import LogSignature, signature
    from .commands.verify import verify
    from .contracts import DoesNotFail, ReducerError

# Loaded on first use, so that `reducer --help` and the pytest plug-in start at once.
_HOMES = {
    "bundle.report": ("Report",),
    "commands.bisect": ("Bisection", "bisect"),
    "commands.check": ("Check", "check"),
    "commands.explain": ("explain",),
    "commands.shrink": ("shrink",),
    "commands.signature": ("LogSignature", "signature"),
    "commands.verify": ("verify",),
    "contracts": ("DoesNotFail", "ReducerError"),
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
