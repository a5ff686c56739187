"""`reducer verify`: proves that a bundle travels, by running its shared files in a fresh environment."""

import os
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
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
from ..diagnosis.stored import Stored, open_bundle
from ..diagnosis.workbench import Workbench
from ..progress import Progress
from ..publishing import original
from ..toolchains import installer
from ..toolchains.pins import Environment
from ..toolchains.resolver import WHEELS_ONLY, NoSolution, Resolver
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
    report, newest = stored.report, None
    pins, local = report.environment.pins_in(report.bundle / "requirements.txt"), report.environment.local
    with stored.workbench() as bench, tempfile.TemporaryDirectory(prefix="reducer-verify-") as scratch:
        base, env = _base_interpreter(stored), {"HOME": scratch}
        given = stored.request.options.with_ if local else ()
        progress.note(f"Installing {', '.join([*pins, *given]) or 'nothing'} in a fresh environment.")
        progress.stage("installing and running")
        if report.against:
            other = report.against.pins_in(report.bundle / "requirements-against.txt")
            env[AGAINST_PYTHON] = _fresh(
                Path(scratch, "against"), stored.request.against_python or base, other, report.against.local
            )
        verdict, outcome = _run(stored, bench, _fresh(Path(scratch, "pinned"), base, pins, local, given), env)
        where = "a clean folder with the tool on PATH"
        if pins or local:
            where = "a fresh environment built from requirements.txt"
        sentences = [
            f"It reproduces in {where}." if verdict == "same" else f"It does not reproduce in {where}: {outcome}."
        ]
        if given:
            sentences.append(f"{', '.join(local)} came from no index, and was supplied with --with.")
        elif local:
            sentences.append(f"{', '.join(local)} came from no index, and was left out; --with PATH supplies it.")
        if latest:
            try:
                python, releases = _newest(report.environment, Path(scratch, "latest"), base, given)
            except NoSolution:
                sentences.append("No index has a release of the toolchain as new as the bundle's, so none was tried.")
            else:
                newest, outcome = _run(stored, bench, python, env)
                is_newer = any(pin.partition("+")[0] not in pins for pin in releases)
                if newest == "same":
                    sentences.append(f"It still fails on the newest release ({', '.join(releases)}).")
                elif newest == "passes" and verdict == "same" and is_newer:
                    sentences.append(f"It is already fixed in the newest release ({', '.join(releases)}).")
                else:
                    sentences.append(f"On {', '.join(releases)}: {outcome}.")
                sentences.append(original.agreement(stored, [(stored.on(python), newest, "there")]))
    add_section(stored.report, bench.case.program, "Verification", " ".join(map(markdown.plain, sentences)))
    return Verification(verdict == "same", newest, sentences)


def _newest(environment: Environment, folder: Path, base: str, given: Sequence[str]) -> tuple[str, list[str]]:
    """An interpreter with the newest releases, and their pins. A stable release may be older than a nightly."""
    direct = {each.name: each.version for each in environment.packages if each.direct and each.from_index}
    if not direct:
        raise NoSolution
    wanted = [f"{name}>={version.partition('+')[0]}" for name, version in direct.items()]
    python = _fresh(folder, base, wanted, environment.local, given)
    frozen = installer.uv("pip", "freeze", "--python", python).stdout.split()
    return python, [pin for pin in frozen if pin.partition("==")[0] in direct]


def _fresh(folder: Path, python: str, wanted: Sequence[str], local: Sequence[str], given: Sequence[str] = ()) -> str:
    """What the bundle wants comes as wheels, since a build would run outside the sandbox. The user's own may build."""
    with Resolver(python, WHEELS_ONLY, local) as resolver:
        resolver.create(folder)
        resolver.install(folder, wanted, resolver.resolve(wanted))
    if given:
        with Resolver(python) as resolver:
            resolver.install(folder, given)
    return str(folder / "bin/python")


def _base_interpreter(stored: Stored) -> str:
    """Wheels are built for one version of Python, so use the bundle's."""
    if stored.request.options.python or (stored.report.bundle / ".local/state.json").exists():
        return stored.request.python
    release = re.match(r"\d+\.\d+", stored.report.environment.python)
    return release[0] if release else sys.executable


def _run(stored: Stored, bench: Workbench, python: str, env: Mapping[str, str]) -> tuple[Verdict, str]:
    """Run the shared files with nothing else of the user's: no variable, no home, and no file that they name."""
    report, tool = stored.report, stored.command.words[0]
    paths = (report.bundle / name for name in (*report.files, *report.drivers, "run.sh"))
    files = {f"bundle/{path.relative_to(report.bundle)}": _cut_off(path, python) for path in paths if path.is_file()}
    folders = [str(Path(tool).parent)] if os.path.isabs(tool) else []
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
    text = portable.ABSOLUTE.sub(
        lambda hit: f"/elsewhere{hit[0]}" if portable.is_users(hit[0], python) else hit[0], text
    )
    return text.encode(errors="surrogateescape")
