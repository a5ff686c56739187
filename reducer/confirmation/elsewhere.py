"""Runs a bundle as its recipient would: the shared files, and nothing else of the user's."""

import os
import re
import sys
from pathlib import Path

from ..bundle.report import Report
from ..contracts import Job, Options
from ..contracts.options import is_environment
from ..diagnosis import side_files
from ..diagnosis.recheck import describe, recheck
from ..diagnosis.stored import Stored, read_state
from ..toolchains import environments
from ..verdicts.target import Verdict
from . import portable
from .confirm import ambient_variables


def base_interpreter(report: Report, options: Options) -> str:
    """Wheels are built for one version of Python, so use the bundle's."""
    if options.python:
        return environments.interpreter(options.python)
    release = re.match(r"\d+\.\d+", report.environment.python)
    if not release or sys.version.startswith(f"{release[0]}."):
        return sys.executable
    own = read_state(report.bundle).get("python", "")
    return str(own if os.path.exists(own) else release[0])


def run_elsewhere(stored: Stored, home: str) -> tuple[Verdict, str]:
    """The run gets no variable of the user's, an empty home, and no file that the shared ones name."""
    report, tool, python = stored.report, stored.command.words[0], stored.request.python
    paths = (report.bundle / name for name in (*report.files, *report.drivers, "run.sh"))
    files = {f"bundle/{path.relative_to(report.bundle)}": _cut_off(path, python) for path in paths if path.is_file()}
    folders = [str(Path(tool).parent)] if os.path.isabs(tool) else []
    # The environment that the bundle was made in must not lend a tool that the pins fail to install.
    own = stored.state.get("python", "")
    folders += [folder for folder in os.get_exec_path() if folder != os.path.dirname(own) or not is_environment(own)]
    hidden = dict.fromkeys([*ambient_variables(), "PYTHONPATH"])
    variables = {**hidden, "PYTHON": python, "PATH": os.pathsep.join(folders), "HOME": home}
    with stored.workbench() as bench:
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
