"""`reducer verify`: proves that a bundle travels, by running its shared files in a fresh environment."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..bundle import markdown
from ..bundle.publish import add_section
from ..contracts import PYTHON, Job, Options, ReducerError, read_text
from ..progress import Progress
from ..toolchains import environments, installer
from ..verdicts.target import Verdict
from .check import across_versions, describe
from .stored import Stored, open_bundle
from .workbench import Workbench


@dataclass(frozen=True)
class Verification:
    reproduces: bool
    latest: Verdict | None  # on the newest release, if it was tried
    sentences: list[str]


def verify(
    bundle: str | Path, *, latest: bool = False, progress: Progress | None = None, **options: Any
) -> Verification:
    stored, progress = open_bundle(bundle, Options(**options)), progress or Progress()
    pins, newest = _pins(stored.report.bundle / "requirements.txt"), None
    with stored.workbench() as bench, tempfile.TemporaryDirectory(prefix="reducer-verify-") as scratch:
        base = _base_interpreter(stored)
        progress.note(f"Installing {', '.join(pins) or 'nothing'} in a fresh environment.")
        verdict, outcome = _run(stored, bench, environments.install(Path(scratch, "pinned"), pins, base))
        where = "a fresh environment built from requirements.txt" if pins else "a clean folder with the tool on PATH"
        sentences = [
            f"It reproduces in {where}." if verdict == "same" else f"It does not reproduce in {where}: {outcome}."
        ]
        names = [package.name for package in stored.report.environment.packages if package.direct]
        if latest and names:
            python = environments.install(Path(scratch, "latest"), names, base, ["--upgrade"])
            frozen = installer.uv("pip", "freeze", "--python", python).stdout.split()
            releases = ", ".join(pin for pin in frozen if pin.partition("==")[0] in names)
            newest, outcome = _run(stored, bench, python)
            said = {"same": "It still fails on", "passes": "It is already fixed in"}.get(newest)
            sentences.append(f"{said} the newest release ({releases})." if said else f"On {releases}: {outcome}.")
        elif latest:
            sentences.append("The toolchain is no Python package, so there is no newest release to try.")
    add_section(stored.report, bench.case.program, "Verification", " ".join(map(markdown.plain, sentences)))
    return Verification(verdict == "same", newest, sentences)


def _pins(path: Path) -> list[str]:
    if not path.exists():
        raise ReducerError(f"{path} is missing; finish the bundle with `reducer shrink BUNDLE`.")
    lines = read_text(path).splitlines() if path.stat().st_size else []
    return [pin for line in lines if (pin := line.partition("#")[0].strip())]


def _base_interpreter(stored: Stored) -> str | None:
    """Wheels are built for one version of Python, so use the bundle's."""
    if stored.request.options.python or (stored.report.bundle / ".local/state.json").exists():
        return stored.request.python
    return ".".join(stored.report.environment.python.split(".")[:2]) or None


def _run(stored: Stored, bench: Workbench, python: str) -> tuple[Verdict, str]:
    report = stored.report
    names = (*report.files, *report.drivers, "run.sh")
    files = {
        f"bundle/{name}": (report.bundle / name).read_bytes() for name in names if (report.bundle / name).is_file()
    }
    env: dict[str, str | None] = {"PYTHON": python, "PYTHONPATH": None}
    if stored.command.words[0] != PYTHON and "/" in stored.command.words[0]:
        env["PATH"] = f"{Path(stored.command.words[0]).parent}:/usr/local/bin:/usr/bin:/bin"
    verdict, signature = across_versions(Job(("sh", "bundle/run.sh"), files, env), report, bench)
    return verdict, describe(verdict, signature).removeprefix("cannot tell, ")
