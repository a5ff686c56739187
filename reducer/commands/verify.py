"""`reducer verify`: proves that a bundle travels, by running its shared files in a fresh environment."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..bundle import markdown
from ..bundle.publish import add_section
from ..bundle.report import Report
from ..confirmation.elsewhere import base_interpreter, run_elsewhere
from ..contracts import Options
from ..diagnosis.stored import open_bundle
from ..progress import Progress
from ..publishing import original
from ..toolchains.fresh import fresh, newest
from ..verdicts.target import Verdict


@dataclass(frozen=True)
class Verification:
    reproduces: bool
    latest: Verdict | None  # This is the verdict on the newest release, if that was tried.
    sentences: list[str]


def verify(
    bundle: str | Path, *, latest: bool = False, progress: Progress | None = None, **options: Any
) -> Verification:
    chosen, report, progress = Options(**options), Report.read(Path(bundle)), progress or Progress()
    pins, local = report.environment.pins_in(report.bundle / "requirements.txt"), report.environment.local
    base, given, on_newest = base_interpreter(report, chosen), chosen.with_ if local else (), None
    progress.note(f"Installing {', '.join([*pins, *given]) or 'nothing'} in a fresh environment.")
    progress.stage("installing and running")
    with tempfile.TemporaryDirectory(prefix="reducer-verify-") as scratch:
        if report.against and not (chosen.against_with or chosen.against_python):
            other = report.against.pins_in(report.bundle / "requirements-against.txt")
            chosen = replace(chosen, against_python=fresh(Path(scratch, "against"), base, other, report.against.local))
        python = fresh(Path(scratch, "pinned"), base, pins, local, given)
        stored = open_bundle(bundle, replace(chosen, python=python, with_=()))
        verdict, outcome = run_elsewhere(stored, scratch)
        where = (
            "a fresh environment built from requirements.txt"
            if pins or local
            else "a clean folder with the tool on PATH"
        )
        sentences = [
            f"It reproduces in {where}." if verdict == "same" else f"It does not reproduce in {where}: {outcome}."
        ]
        if local:
            how = "was supplied with --with" if given else "was left out; --with PATH supplies it"
            sentences.append(f"{', '.join(local)} came from no index, and {how}.")
        if latest and (found := newest(Path(scratch, "latest"), base, report.environment, given)):
            python, releases = found
            on_newest, outcome = run_elsewhere(stored.on(python), scratch)
            is_newer = any(pin.partition("+")[0] not in pins for pin in releases)
            if on_newest == "same":
                sentences.append(f"It still fails on the newest release ({', '.join(releases)}).")
            elif on_newest == "passes" and verdict == "same" and is_newer:
                sentences.append(f"It is already fixed in the newest release ({', '.join(releases)}).")
            else:
                sentences.append(f"On {', '.join(releases)}: {outcome}.")
            sentences.append(original.agreement(stored, [(lambda case: case.on(python), on_newest, "there")]))
        elif latest:
            sentences.append("No index has a release of the toolchain as new as the bundle's, so none was tried.")
        with stored.workbench() as bench:
            add_section(stored.report, bench.case.program, "Verification", " ".join(map(markdown.plain, sentences)))
    return Verification(verdict == "same", on_newest, sentences)
