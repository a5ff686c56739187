"""The failure that a search must keep, and what one run says about it."""

from dataclasses import dataclass, replace
from typing import Literal

from ..contracts import Run, Signature

Verdict = Literal["same", "passes", "other", "invalid", "timeout"]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    signature: Signature | None = None
    run: Run | None = None  # The run is kept only where the failure is the same.

    @property
    def interesting(self) -> bool:
        return self.verdict == "same"


@dataclass(frozen=True)
class Target:
    """One input can die of a bad pointer in several places, so a target can have several signatures."""

    signatures: tuple[Signature, ...]
    rate: float = 1.0  # The share of runs that show it.
    # Only candidates were seen to fault at these places. Each must also fault at one of the others on a poisoned heap.
    borrowed: tuple[Signature, ...] = ()

    @property
    def signature(self) -> Signature:
        return self.signatures[0]

    def matches(self, found: Signature) -> bool:
        return self.owns(found) or any(each.same_failure(found) for each in self.borrowed)

    def owns(self, found: Signature | None) -> bool:
        return found is not None and any(each.same_failure(found) for each in self.signatures)

    def widened(self, found: Signature | None) -> "Target":
        """The target after one more run of a case that is known to have the bug."""
        is_new_place = found and found.may_wander and self.signature.may_wander and not self.matches(found)
        return replace(self, signatures=(*self.signatures, found)) if found and is_new_place else self
