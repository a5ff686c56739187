"""How often to repeat a run when the failure shows only some of the time."""

import math
from collections.abc import Callable

RARER = 5  # A candidate that fails this many times less often is to be refused.
ODDS = 200  # These are the odds against a wrong answer, either way.


def still_fails(shows: Callable[[], bool], rate: float) -> bool:
    """Wald's sequential test of "fails at `rate`" against "fails far more rarely". A steady failure takes one run."""
    if rate >= 1:
        return shows()
    likely = 0.85 * rate  # The rate is itself an estimate.
    evidence = 0.0
    while abs(evidence) < math.log(ODDS):
        evidence += math.log(RARER if shows() else (1 - likely) / (1 - likely / RARER))
    return evidence > 0


def tries_to_see(rate: float) -> int:
    """After this many passes in a row, a failure of this rate is gone."""
    return 1 if rate >= 1 else math.ceil(math.log(1 / ODDS) / math.log(1 - 0.85 * rate))
