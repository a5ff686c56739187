"""What `shrink` prints at the end: the reproducer itself, and what to do next."""

import os
import re
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

from ..bundle import script
from ..bundle.report import Report
from ..commands.triage import Triage
from ..contracts.privacy import hide_secrets
from ..progress import counted

SHOWN_LINES = 60
MOST_NAMED = 10


def short_path(path: os.PathLike[str]) -> str:
    relative = os.path.relpath(path)
    shown = os.fspath(path) if relative.startswith("..") else relative
    return shlex.quote(f"./{shown}" if shown.startswith("-") else shown)


def summary(report: Report) -> str:
    bundle, before, after = short_path(report.bundle), report.before, report.after
    lines = [f"This is probably not a bug of the toolchain. {report.user_fault}", ""] if report.user_fault else []
    lines += [*_listing(report), "", report.signature.summary]
    lines.append(f"  $ {script.shell_line(report.command, report.repro, 'python')}")
    ending = {"budget": "; the budget ran out", "incomplete": "; some edits got no answer"}.get(report.status, "")
    sizes = [f"{counted(before.units, report.unit)} -> {after.units:,}"] if report.unit != "line" else []
    if not sizes or (before.lines, after.lines) != (before.units, after.units):  # A binary program has no lines.
        sizes.insert(0, f"{counted(before.lines, 'line')} -> {after.lines:,}")
    said = [
        f"{', '.join(sizes)}, in {counted(report.calls, 'run')} and {report.seconds:.1f} s{ending}",
        report.evidence,
    ]
    said += [report.rate_sentence] if report.rate_after < 1 else []
    if shared := [name for name in report.data if name not in report.withheld and report.is_finished]:
        said.append(f"The result needs these files of yours, so repro.zip holds them: {_listed(shared)}")
    if report.withheld:
        said.append(f"A recipient must supply {_listed(report.withheld)}, as yours is private and is not shared.")
    lines += map(_wrapped, filter(None, said))
    steps = [("See it fail", f"{bundle}/run.sh")]
    steps += [] if report.status == "minimal" else [("Go on", f"reducer shrink {bundle}")]
    steps += [("The same as IR", f"{bundle}/ir")] if (report.bundle / "ir").is_dir() else []
    is_to_report = report.is_finished and not report.user_fault
    steps += [("Find a workaround", f"reducer explain {bundle}")]
    steps += [("Report it", f"paste {bundle}/issue.md, attach repro.zip")] if is_to_report else []
    steps += [("Regression test", f"{bundle}/{report.test}")] if report.test and report.is_finished else []
    steps += [("Another crash", f"{bundle}/other/{key}: {text[:90]}") for key, text in report.others.items()]
    return "\n".join([*lines, "", *(f"{title + ':':19}{action}" for title, action in steps)])


def triage_summary(bugs: Triage, folder: Path) -> str:
    rows = (
        f"{bug.id:14} {'known' if bug.known else 'new':5} {len(bug.inputs):5,}  {bug.summary[:110]}" for bug in bugs
    )
    return "\n".join([*rows, "", bugs.headline, f"The table is in {short_path(folder / 'index.md')}."])


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + (", ..." if len(names) > MOST_NAMED else "")


def _wrapped(sentence: str) -> str:
    """A terminal would break it in the middle of a word. In a log it stays one line."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    return textwrap.fill(sentence, width, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)


def _listing(report: Report) -> list[str]:
    """A binary reproducer has a text form among its files."""
    for name in sorted(report.files, key=lambda name: name != report.repro):
        path = report.bundle / name
        if name.startswith(("repro.", "model.txt")) and name not in report.data and path.stat().st_size < 1 << 16:
            text = hide_secrets(path.read_bytes().decode(errors="replace")).rstrip()  # A CI log is public too.
            if not re.search(r"[\x00-\x08]", text):
                lines = text.splitlines()
                return ["", *lines[:SHOWN_LINES], *(["..."] if len(lines) > SHOWN_LINES else [])]
    return [f"The result is {short_path(report.bundle / report.repro)}."]
