"""The failure that a search must keep, and what one run says about it."""

from dataclasses import dataclass, replace
from typing import Literal

from ..contracts import Run, Signature, matches
from ..contracts.matching import without_varying_words

Verdict = Literal["same", "passes", "other", "invalid", "timeout"]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    signature: Signature | None = None
    run: Run | None = None  # The store keeps the run only where the failure is the same.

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

    def includes(self, seen: Signature | None) -> bool:
        return any(matches(each, seen) for each in (*self.signatures, *self.borrowed))

    def without_borrowed(self) -> "Target":
        return replace(self, borrowed=())

    def widened(self, seen: Signature | None) -> "Target":
        """The target after one more run of a case that is known to have the bug."""
        if general := without_varying_words(self.signature, seen):
            return replace(self, signatures=(general, *self.signatures[1:]))
        is_new_place = (
            seen and seen.may_be_bad_pointer and self.signature.may_be_bad_pointer and not self.includes(seen)
        )
        return replace(self, signatures=(*self.signatures, seen)) if seen and is_new_place else self
