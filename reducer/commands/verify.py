"""`reducer verify`: proves that a bundle travels, by running its shared files in a fresh environment."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..bundle import markdown
from ..bundle.publish import add_section
from ..confirmation import portable
from ..confirmation.confirm import ambient_variables
from ..contracts import Job, Options
from ..contracts.options import AGAINST_PYTHON, is_environment
from ..diagnosis import side_files
from ..diagnosis.recheck import describe, recheck
from ..diagnosis.stored import Stored, open_bundle, pins_in
from ..diagnosis.workbench import Workbench
from ..progress import Progress
from ..publishing import original
from ..toolchains import environments, installer
from ..verdicts.target import Verdict


@dataclass(frozen=True)
class Verification:
    reproduces: bool
    latest: Verdict | None  # This is the verdict on the newest release, if that was tried.
    sentences: list[str]


def verify(
    bundle: str | Path, *, latest: bool = False, progress: Progress | None = None, **options: Any
) -> Verification:
    stored, progress = open_bundle(bundle, Options(**options)), progress or Progress()
    bundle, newest = stored.report.bundle, None
    pins = pins_in(bundle / "requirements.txt")
    with stored.workbench() as bench, tempfile.TemporaryDirectory(prefix="reducer-verify-") as scratch:
        base, env = _base_interpreter(stored), {"HOME": scratch}
        progress.note(f"Installing {', '.join(pins) or 'nothing'} in a fresh environment.")
        progress.stage("installing and running")
        if stored.report.against:
            other = pins_in(bundle / "requirements-against.txt")
            env[AGAINST_PYTHON] = environments.install(Path(scratch, "against"), other, stored.request.against_python)
        verdict, outcome = _run(stored, bench, environments.install(Path(scratch, "pinned"), pins, base), env)
        where = "a fresh environment built from requirements.txt" if pins else "a clean folder with the tool on PATH"
        sentences = [
            f"It reproduces in {where}." if verdict == "same" else f"It does not reproduce in {where}: {outcome}."
        ]
        names = [package.name for package in stored.report.environment.packages if package.direct]
        if latest and names:
            python = environments.install(Path(scratch, "latest"), names, base, ["--upgrade"])
            frozen = installer.uv("pip", "freeze", "--python", python).stdout.split()
            releases = ", ".join(pin for pin in frozen if pin.partition("==")[0] in names)
            newest, outcome = _run(stored, bench, python, env)
            said = {"same": "It still fails on", "passes": "It is already fixed in"}.get(newest)
            sentences.append(f"{said} the newest release ({releases})." if said else f"On {releases}: {outcome}.")
            sentences.append(original.agreement(stored, [(stored.on(python), newest, "there")]))
        elif latest:
            sentences.append("The toolchain is no Python package, so there is no newest release to try.")
    add_section(stored.report, bench.case.program, "Verification", " ".join(map(markdown.plain, sentences)))
    return Verification(verdict == "same", newest, sentences)


def _base_interpreter(stored: Stored) -> str | None:
    """Wheels are built for one version of Python, so use the bundle's."""
    if stored.request.options.python or (stored.report.bundle / ".local/state.json").exists():
        return stored.request.python
    return ".".join(stored.report.environment.python.split(".")[:2]) or None


def _run(stored: Stored, bench: Workbench, python: str, env: Mapping[str, str]) -> tuple[Verdict, str]:
    """Run the shared files with nothing else of the user's: no variable, no home, and no file that they name."""
    report, tool = stored.report, stored.command.words[0]
    paths = (report.bundle / name for name in (*report.files, *report.drivers, "run.sh"))
    files = {f"bundle/{path.relative_to(report.bundle)}": _cut_off(path, python) for path in paths if path.is_file()}
    folders = [str(Path(tool).parent)] * os.path.isabs(tool)
    # The toolchain's own environment must not lend a tool that the pins fail to install.
    own = os.path.dirname(stored.request.python) if is_environment(stored.request.python) else None
    folders += [folder for folder in os.get_exec_path() if folder != own]
    hidden = dict.fromkeys([*ambient_variables(), "PYTHONPATH"])
    variables = {**hidden, "PYTHON": python, "PATH": os.pathsep.join(folders), **env}
    job = Job(("sh", "bundle/run.sh"), files, variables, gpu=bench.oracle.plain_job(bench.case).gpu)
    outcome = recheck(job, report, bench)
    return outcome.verdict, describe(outcome).removeprefix("cannot tell, ")


def _cut_off(path: Path, python: str) -> bytes | Path:
    """The file, with each absolute path to something of the user's own leading nowhere."""
    if path.stat().st_size > side_files.SMALL or b"\0" in (content := path.read_bytes()):
        return path
    text = content.decode(errors="surrogateescape")
    text = portable.ABSOLUTE.sub(lambda hit: "/elsewhere" * portable.is_users(hit[0], python) + hit[0], text)
    return text.encode(errors="surrogateescape")
