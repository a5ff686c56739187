"""`reducer check`: does this toolchain have the bundle's bug?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..contracts import Options
from ..diagnosis.recheck import describe, outcome_of
from ..diagnosis.request import refuse_unused_toolchain
from ..diagnosis.stored import open_bundle
from ..verdicts.target import Verdict


@dataclass(frozen=True)
class Check:
    bundle: str
    verdict: Verdict
    sentence: str
    exit_code: int  # As for git bisect, 0 is good, 1 is bad and 125 is a skip.


def check(
    bundle: str | Path, command: str | Sequence[str | Path] | None = None, *, fixed: bool = False, **options: Any
) -> Check:
    """Run the bundle's reproducer, under `python=`, `with_=` or another `command` if given."""
    stored = open_bundle(bundle, Options(**options), command)
    refuse_unused_toolchain(stored.command.words, replace(stored.request, good_python=None))
    outcome, codes = outcome_of(stored), {"same": int(not fixed), "passes": int(fixed)}
    return Check(str(bundle), outcome.verdict, describe(outcome), codes.get(outcome.verdict, 125))
