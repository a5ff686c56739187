"""Orders passes by the share of the program that each has removed for one run.

A strategy lists its passes from coarse to fine, and that is the order until runs say otherwise. Runs are counted and
not timed, so that one worker does the same every time.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..contracts import Pass

# The first pass is expected to remove a tenth in one run, and the guesses fall by this factor over the whole list.
FIRST_GUESS, DECAY = 0.1, 0.08
GUESS_RUNS = 3  # The guess weighs as much as this many runs.


class Ranking:
    def __init__(self, passes: Sequence[Pass[Any, Any]]) -> None:
        self._guesses = [(step, FIRST_GUESS * DECAY ** (at / len(passes))) for at, step in enumerate(passes)]
        self._gains: defaultdict[str, float] = defaultdict(float)
        self._runs: Counter[str] = Counter()

    def record(self, name: str, bytes_before: int, bytes_after: int) -> None:
        self._gains[name] += max(0.0, 1 - bytes_after / max(bytes_before, 1))
        self._runs[name] += 1

    def order(self) -> list[Pass[Any, Any]]:
        def rate(step: Pass[Any, Any], guess: float) -> float:
            return (self._gains[step.name] + GUESS_RUNS * guess) / (self._runs[step.name] + GUESS_RUNS)

        return [step for step, _ in sorted(self._guesses, key=lambda pair: -rate(*pair))]
