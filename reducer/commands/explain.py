"""`reducer explain`: which single changes make the crash go away."""

import math
import time
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..bundle import markdown
from ..bundle.publish import add_section
from ..contracts import Options, Variant
from ..sandbox.executor import Cancel
from ..verdicts import baseline
from ..verdicts.target import Verdict
from .stored import open_bundle

MOST_VARIANTS = 60
MOST_LISTED = 8  # of each verdict, in issue.md


@dataclass(frozen=True)
class Explanation:
    change: str
    verdict: Verdict


def explain(bundle: str | Path, **options: Any) -> list[Explanation]:
    """Try the reproducer's neighbours, and add those that pass to `issue.md`."""
    stored = open_bundle(bundle, Options(**options))
    deadline = time.monotonic() + (stored.request.options.budget or math.inf)
    with stored.workbench() as bench:
        case, (judge, _) = bench.case, bench.establish()
        baseline.require_stored(stored.report.signature, judge.target)

        def attempt(variant: Variant) -> Explanation | None:
            if time.monotonic() > deadline:
                return None
            # A variant that passes does the work that the crash cut short, so it gets the full time-out.
            return Explanation(variant.change, judge.judge(variant.case, "explain", Cancel(), patient=True).verdict)

        variants = chain(bench.oracle.variants(case), bench.strategy.variants(case))
        distinct = {variant.case.digest: variant for variant in islice(variants, MOST_VARIANTS)}
        distinct.pop(case.digest, None)
        found = [each for each in bench.threads.map(attempt, distinct.values()) if each]
    if found:
        add_section(stored.report, case.program, "Nearest variants", _section(found))
    return found


def _section(found: list[Explanation]) -> str:
    lines = []
    for verdict, title in (("passes", "Passes with"), ("same", "Still fails with")):
        changes = [markdown.code(each.change[:120]) for each in found if each.verdict == verdict][:MOST_LISTED]
        lines += [f"- {title}: {', '.join(changes)}"] if changes else []
    return "\n".join(lines) or f"None of the {len(found)} variants tried is valid."
