"""`reducer explain`: which single changes make the crash go away."""

import math
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..bundle import markdown
from ..bundle.publish import add_section
from ..contracts import Options, ReducerError, Variant
from ..verdicts import baseline
from ..verdicts.target import Verdict
from . import original
from .stored import Stored, open_bundle
from .workbench import Workbench

MOST_VARIANTS = 60
MOST_LISTED = 8  # issue.md lists at most this many changes for each verdict.
# The reproducer's verdict, and whether the input passes too.
_TITLES: dict[tuple[Verdict, bool | None], str] = {
    ("passes", True): "Passes with, as the original input does",
    ("passes", None): "Passes with (not tried on the original input)",
    ("passes", False): "Passes with, but that does not cure the original input",
    ("same", None): "Still fails with",
}


@dataclass(frozen=True)
class Explanation:
    change: str
    verdict: Verdict
    on_input: Verdict | None = None  # What the original input does with this change, where that could be tried.


def explain(bundle: str | Path, **options: Any) -> list[Explanation]:
    """Try the reproducer's neighbours, and add those that pass to `issue.md`."""
    stored = open_bundle(bundle, Options(**options))
    deadline = time.monotonic() + (stored.request.options.budget or math.inf)
    with stored.workbench() as bench:
        verdicts = _try(bench, stored, deadline, None)
    cures, on_input = [change for change, verdict in verdicts.items() if verdict == "passes"][:MOST_LISTED], {}
    if cures and (source := original.of(stored)):
        with suppress(ReducerError), source.workbench() as whole:
            on_input = _try(whole, stored, deadline, cures)
    found = [Explanation(change, verdict, on_input.get(change)) for change, verdict in verdicts.items()]
    if found:
        add_section(stored.report, bench.case.program, "Nearest variants", _section(found))
    return found


def _try(bench: Workbench, stored: Stored, deadline: float, only: Collection[str] | None) -> dict[str, Verdict]:
    bench.calls.deadline = deadline
    case, (judge, _) = bench.case, bench.establish()
    baseline.require_stored(stored.report.signature, judge.target)

    def attempt(variant: Variant) -> Verdict | None:
        # A variant that passes does the work that the crash cut short, so it gets the full time-out.
        run = bench.calls.run(judge.job(variant.case), "explain")
        outcomes = [judge.verdict(run)]
        while not outcomes[-1].interesting and len(outcomes) < judge.most_tries and not run.timed_out:
            outcomes.append(judge.verdict(run := bench.calls.run(judge.job(variant.case), "explain")))
        return None if run.accident == "budget" else outcomes[-1].verdict

    variants = islice(chain(bench.oracle.variants(case), bench.strategy.variants(case)), MOST_VARIANTS)
    distinct = {variant.case.digest: variant for variant in variants if only is None or variant.change in only}
    distinct.pop(case.digest, None)
    answers = zip(distinct.values(), bench.threads.map(attempt, distinct.values()), strict=True)
    return {variant.change: verdict for variant, verdict in answers if verdict}


def _section(found: list[Explanation]) -> str:
    groups: dict[str, list[str]] = {title: [] for title in _TITLES.values()}
    for each in found:
        if title := _TITLES.get((each.verdict, each.on_input and each.on_input == "passes")):
            groups[title].append(markdown.code(each.change[:120]))
    lines = [f"- {title}: {', '.join(changes[:MOST_LISTED])}" for title, changes in groups.items() if changes]
    return "\n".join(lines) or f"None of the {len(found)} variants tried is valid."
