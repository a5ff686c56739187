"""`reducer bisect`."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..bisection import line
from ..bisection.commits import checkout
from ..bisection.releases import Releases
from ..bundle import markdown
from ..bundle.folder import hold
from ..bundle.publish import add_section
from ..contracts import Options, ReducerError
from ..diagnosis.recheck import describe, outcome_of, recheck
from ..diagnosis.stored import Stored, open_bundle
from ..progress import Progress
from ..publishing import original
from ..toolchains import installer


@dataclass(frozen=True)
class Bisection:
    last_old: str | None
    first_new: str
    skipped: list[str]  # These lie between the two, and any of them may be the change.
    change: str  # It is "regression", "fix" or "pass".
    probes: int  # This call installed or built so many versions.
    sentence: str
    fixed_in: str | None = None  # A search without ends may find a fix as well as the regression.


def check_options(
    releases: str | None, git: object, passes: bool, old: str | None, new: str | None, build: str | None
) -> None:
    if sum(map(bool, (releases, git, passes))) != 1:
        raise ReducerError("To bisect, give exactly one of --releases PKG, --git REPO and --passes.")
    if git and not old:
        raise ReducerError("--git needs --old REV, a commit that behaves otherwise than --new.")
    if (build and not git) or (passes and (old or new)):
        raise ReducerError("--build goes with --git, and --old and --new with --git or --releases.")


def bisect(
    bundle: str | Path,
    command: Sequence[str] | None = None,
    *,
    releases: str | None = None,
    git: str | Path | None = None,
    passes: bool = False,
    old: str | None = None,
    new: str | None = None,
    build: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Bisection:
    """Find where the verdict changes, and add that to `issue.md`. With `git`, `command` is relative to the checkout."""
    check_options(releases, git, passes, old, new, build)
    stored = open_bundle(bundle, Options(**options), None if git else command)
    if passes:
        return _passes(stored)
    probes = _Probes(stored, (releases, str(git), build, command, options.get("with_")), progress or Progress())
    try:
        with installer.until(probes.deadline), ExitStack() as stack:
            later: list[str] = []
            if releases:
                index = Releases(releases, stored)
                toolchain: Callable[[str], Stored] = index.toolchain
                versions = index.between(old, new)
                later = [] if old or new else index.after(versions[-1])
                name: Callable[[str], str] = f"{releases} {{}}".format
            else:
                tree = stack.enter_context(checkout(Path(str(git)), stored, build, command))
                toolchain, versions, name = tree.toolchain, tree.between(str(old), new or "HEAD"), tree.describe
            probe = probes.using(toolchain)
            boundaries = [line.between(versions, probe)] if old else line.around(versions, later, probe)
            sentences = [
                f"{_sentence(each, name)} {_agreement(each, stored, toolchain, name, probes.deadline)}"
                for each in boundaries
            ]
    except line.OutOfTime:
        raise ReducerError("The budget ran out before both ends were known; run `reducer bisect` to go on.") from None
    anew = tuple(f"- It {_verb(each)}" for each in boundaries)
    earlier = [row for row in stored.report.sections.get("Bisection", "").splitlines() if not row.startswith(anew)]
    with stored.workbench() as bench:
        text = "\n".join([*earlier, *(f"- {markdown.plain(sentence)}" for sentence in sentences)])
        add_section(stored.report, bench.case.program, "Bisection", text)
    first, last = boundaries[0], boundaries[-1]
    change, fixed_in = "regression" if first.new_fails else "fix", None if last.new_fails else last.first_new
    sentence = "\n".join(sentences)
    return Bisection(first.last_old, first.first_new, first.skipped, change, probes.count, sentence, fixed_in)


def _verb(boundary: line.Boundary) -> str:
    return "broke" if boundary.new_fails else "was fixed"


def _sentence(boundary: line.Boundary, name: Callable[[str], str]) -> str:
    verb, before, after = _verb(boundary), name(boundary.last_old), name(boundary.first_new)
    if boundary.skipped:
        return (
            f"It {verb} after {before}, at the latest in {after}; {len(boundary.skipped)} between them gave no answer."
        )
    return f"It {verb} in {after}; {before} is the last before."


def _agreement(
    boundary: line.Boundary,
    stored: Stored,
    toolchain: Callable[[str], Stored],
    name: Callable[[str], str],
    deadline: float,
) -> str:
    ends = {boundary.last_old: not boundary.new_fails, boundary.first_new: boundary.new_fails}
    with suppress(ReducerError):
        if time.monotonic() < deadline:
            return original.agreement(
                stored,
                ((toolchain(end), "same" if fails else "passes", f"on {name(end)}") for end, fails in ends.items()),
            )
    return "The budget left no time to try that on the original input."


class _Probes:
    """Remembers each answer in the bundle, so that an interrupted bisection goes on where it stopped."""

    def __init__(self, stored: Stored, question: object, progress: Progress) -> None:
        self.count, self._progress = 0, progress
        self.deadline = time.monotonic() + (stored.request.options.budget or math.inf)
        self._path = stored.report.bundle / ".local/bisect" / hashlib.sha1(repr(question).encode()).hexdigest()[:12]
        self._known: dict[str, bool | None] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(self._path.read_text())

    def using(self, toolchain: Callable[[str], Stored]) -> line.Probe:
        def probe(version: str) -> bool | None:
            if version not in self._known:
                if time.monotonic() > self.deadline:
                    raise line.OutOfTime
                self.count += 1
                self._progress.stage(f"trying {version[:12]}")
                self._known[version] = self._ask(version, toolchain)
                # A skip may be the network's fault or the build command's, so it is asked again another time.
                answers = {key: answer for key, answer in self._known.items() if answer is not None}
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.write_text(json.dumps(answers))
            return self._known[version]

        return probe

    def _ask(self, version: str, toolchain: Callable[[str], Stored]) -> bool | None:
        try:
            outcome = outcome_of(toolchain(version))
        except installer.OutOfTime:
            raise line.OutOfTime from None
        except ReducerError as error:
            self._progress.note(f"{version[:12]}: skipped: {error}")
            return None
        self._progress.note(f"{version[:12]}: {describe(outcome)}")
        return {"same": True, "passes": False}.get(outcome.verdict)


def _passes(stored: Stored) -> Bisection:
    with stored.workbench() as bench:
        outcome = recheck(bench.oracle.plain_job(bench.case), stored.report, bench)
        if not outcome.interesting:
            raise ReducerError(f"The reproducer does not fail alike here ({describe(outcome)}).")
        culprit = bench.oracle.culprit(bench.case)
        if not culprit:
            raise ReducerError(f"No single pass can be named for this failure with the {bench.choices.oracle} oracle.")
        with hold(stored.report.bundle) as folder:
            folder.commit({f"bisect/{name}": content for name, content in culprit.files.items()})
        where = "".join(f" See bisect/{name}." for name in culprit.files)
        add_section(stored.report, bench.case.program, "Pass at fault", markdown.plain(culprit.sentence))
        return Bisection(culprit.previous, culprit.name, [], "pass", bench.calls.total, culprit.sentence + where)
