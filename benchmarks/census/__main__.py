"""Provoke distinct real failures, shrink each, and check afterwards that what cures the input cures the result.

Everything is kept in FOLDER, so the same command goes on where it stopped. A seed fixes the programs and their order.
Each family of toolchains has a file of its own there, so commands with different families can run side by side.
Needs Debian's mlir-16-tools, mlir-19-tools and mlir-22-tools. The picture needs the `bench` extra.
"""

import argparse
import json
import math
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

from reducer.contracts import matches

from ..measuring import SHRINK, measure, size_of
from . import figures
from .bugs import Bug, Outcome, State, distinct, load, merged, save
from .families import REDUCER, TOOLCHAINS
from .toolchain import Toolchain, Trial, execute

SHRINK_SECONDS = 120
SHARED_SUMMARIES = ("wrong result", "torch.operator", "are not close", "are not equal")  # Many bugs have each of these.


def new_bug(toolchain: Toolchain, trial: Trial, state: State, scratch: Path) -> Bug | None:
    """The trial's failure, unless its family has shown it already."""
    (scratch / trial.name).write_bytes(trial.data)
    state.runs[toolchain.name] += 1
    if not (found := toolchain.failure(toolchain.run(toolchain.release, trial, scratch))):
        return None
    kind = trial.kind if any(words in found.summary for words in SHARED_SUMMARIES) else ""
    known = (bug.signature for bug in state.bugs if bug.kind == kind)
    if any((each.id, each.reason) == (found.id, found.reason) or matches(each, found) for each in known):
        return None
    if trial.whole:
        return new_bug(toolchain, replace(trial, data=trial.whole, whole=b""), state, scratch)
    return Bug(f"{toolchain.name}-{found.id}-{len(state.bugs)}", toolchain, trial, found, kind)


def provoke(toolchain: Toolchain, state: State, folder: Path) -> None:
    """Try the toolchain's next program, and keep its new failures."""
    random = Random(f"{state.seed} {toolchain.name} {state.programs[toolchain.name]}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for trial in toolchain.trials(random, scratch):
            if bug := new_bug(toolchain, trial, state, scratch):
                (folder / bug.name).mkdir(exist_ok=True)
                (folder / bug.name / trial.name).write_bytes(bug.trial.data)
                state.bugs.append(bug)
                later = " (cured later)" if toolchain.run(toolchain.later, trial, scratch).ok else ""
                print(f"found {bug.name}{later}: {bug.signature.summary[:100]}", flush=True)
    state.programs[toolchain.name] += 1


def shrink(bug: Bug, folder: Path, jobs: int) -> Outcome:
    toolchain, source, bundle = bug.toolchain, folder / bug.trial.name, folder / "bundle"
    shutil.rmtree(bundle, ignore_errors=True)
    options = ["-o", "bundle", "-j", str(jobs), "--budget", str(SHRINK_SECONDS)]
    usage = measure(
        [*SHRINK, source.name, *options, *toolchain.shrink_arguments(bug.trial)], folder, 5 * SHRINK_SECONDS
    )
    before = size_of(bug.trial.data, source.suffix)
    if usage.status != 0:
        return Outcome(f"exit {usage.status}", before, before, 0, usage.seconds, usage.cpu)
    report = json.loads((bundle / "report.json").read_text())
    repro, later = bundle / report["repro"], None
    if toolchain.run(toolchain.later, bug.trial, folder).ok:
        status = execute([*REDUCER, "check", "bundle", *toolchain.check_arguments()], folder, SHRINK_SECONDS).status
        later = {0: "passes", 1: "fails alike"}.get(status, "fails otherwise")
    after, valid = size_of(repro.read_bytes(), repro.suffix), toolchain.is_valid(repro)
    result = str(report["culprit"]).encode() + repro.read_bytes()
    return Outcome(report["status"], before, after, report["calls"], usage.seconds, usage.cpu, valid, later, result)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.census", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, default=math.inf, help="start no new step after this many seconds")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="PREFIX", help="toolchains, such as mlir or ort-1.20"
    )
    parser.add_argument("--no-shrink", action="store_true", help="only provoke failures")
    parser.add_argument("--no-provoke", action="store_true", help="only shrink the failures that were found")
    parser.add_argument("--again", nargs="+", default=[], metavar="PREFIX", help="shrink these bugs anew")
    parser.add_argument("-j", "--jobs", type=int, default=2)
    parser.add_argument("--picture", type=Path, help="draw the results into this SVG file")
    options = parser.parse_args()
    folder, deadline = options.folder.absolute(), time.monotonic() + options.budget
    folder.mkdir(parents=True, exist_ok=True)
    states = {each.family: load(folder, each.family, options.seed) for each in TOOLCHAINS}
    if other := next((each for each in states.values() if each.seed != options.seed), None):
        parser.error(f"{folder} holds a census of seed {other.seed}; give that seed, or another folder")
    for bug in (bug for state in states.values() for bug in state.bugs):
        bug.outcome = None if bug.name.startswith(tuple(options.again)) else bug.outcome

    # The toolchains take turns by the time that each has had, so a census that is cut short still covers them all.
    spent, chosen = Counter[str](), [each for each in TOOLCHAINS if each.name.startswith(tuple(options.only))]
    while chosen and (started := time.monotonic()) < deadline:
        toolchain = min(chosen, key=lambda each: spent[each.name])
        state = states[toolchain.family]
        own = [bug for bug in state.bugs if bug.toolchain == toolchain]
        is_short = distinct(own) < toolchain.wanted and state.programs[toolchain.name] < toolchain.most_programs
        if (waiting := next((bug for bug in own if not bug.outcome), None)) and not options.no_shrink:
            waiting.outcome = shrink(waiting, folder / waiting.name, options.jobs)
            print(f"shrank {waiting.name}: {waiting.outcome}", flush=True)
        elif is_short and not options.no_provoke:
            provoke(toolchain, state, folder)
        else:
            chosen.remove(toolchain)
        spent[toolchain.name] += round(1000 * (time.monotonic() - started))
        save(folder, toolchain.family, state)
    state = merged(options.seed, states.values())
    figures.show(state)
    if options.picture:
        figures.draw(state, options.picture)


if __name__ == "__main__":
    main()
