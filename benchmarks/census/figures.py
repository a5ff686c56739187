"""The census as tables and as one picture."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from ..measuring import print_table
from .bugs import Outcome, State, distinct
from .families import TOOLCHAINS

IN_TIME = 120
UNTRUE = "#d1495b"


def _share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.0%})" if hits else "none"


def _spread(values: Sequence[float]) -> str:
    return f"{median(values):,.0f} / {max(values):,.0f}" if values else ""


def _is_faulty(outcome: Outcome) -> bool:
    return not outcome.valid or outcome.later == "fails alike"


def show(state: State) -> None:
    rows = []
    for name in (*(toolchain.name for toolchain in TOOLCHAINS), "all"):
        bugs = [bug for bug in state.bugs if name in (bug.toolchain.name, "all")]
        tried = [bug.outcome for bug in bugs if bug.outcome]
        done = [each for each in tried if each.valid is not None]
        cured = [each.later for each in done if each.later]
        shares = (
            [later != "fails alike" for later in cured],
            [later == "passes" for later in cured],
            [bool(each.valid) for each in done],
            [each.status == "minimal" and each.seconds <= IN_TIME for each in tried],
        )
        spreads = ([getattr(each, field) for each in done] for field in ("before", "after", "calls", "seconds", "cpu"))
        runs = state.runs.total() if name == "all" else state.runs[name]
        rows.append(
            [
                name,
                runs,
                len(tried),
                distinct(bug for bug in bugs if bug.outcome),
                *map(_share, shares),
                *map(_spread, spreads),
            ]
        )
    heads = ["Toolchain", "Runs", "Failures", "Distinct", "True", "Pass outright", "Valid", f"Minimal in {IN_TIME} s"]
    print("\nWhere the later release passes the input, a result is true unless it fails alike. Pairs: median / worst.")
    print_table([*heads, "Size before", "Size after", "Calls", "Seconds", "CPU seconds"], rows)

    results = [(bug, bug.outcome) for bug in state.bugs if bug.outcome]
    largest = sorted(results, key=lambda each: -each[1].after)[:10]
    doubtful = [each for each in results if _is_faulty(each[1]) or each[1].later == "fails otherwise"]
    for title, listed in (("Untrue, invalid, doubtful or missing", doubtful), ("Largest", largest)):
        print(f"\n{title}:")
        for bug, outcome in listed:
            said = f"{outcome.status}, size {outcome.after}, valid {outcome.valid}, later {outcome.later}"
            print(f"- {bug.name}: {said}: {bug.signature.summary[:90]}")


def draw(state: State, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.subplots()
    results = [(bug.toolchain, bug.outcome) for bug in state.bugs if bug.outcome]
    for family in dict.fromkeys(toolchain.family for toolchain in TOOLCHAINS):
        own = [outcome for each, outcome in results if each.family == family]
        points = [each.seconds for each in own], [each.after for each in own]
        axes.scatter(*points, s=22, label=f"{family} ({len(own)})")
    faulty = [outcome for _, outcome in results if _is_faulty(outcome)]
    points = [each.seconds for each in faulty], [each.after for each in faulty]
    axes.scatter(*points, s=90, facecolors="none", edgecolors=UNTRUE, label=f"untrue, invalid or none ({len(faulty)})")
    axes.axvline(IN_TIME, color="grey", linestyle=":")
    axes.set(
        xscale="log", yscale="log", xlabel="seconds to shrink", ylabel="size of the result (tokens, or ONNX nodes)"
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, fontsize=9, loc="outside right upper")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "reducer"}):
        figure.savefig(path, metadata={"Date": None})
