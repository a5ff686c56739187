"""The job summary, annotations and step outputs of GitHub Actions."""

import os
import sys
import uuid

from ..bundle.report import Report
from . import streams


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def _annotate(level: str, title: str, message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    streams.write(sys.stderr, f"::{level} title={title}::{escaped}", verbatim=True)


def announce(report: Report, finding: str | None = None) -> None:
    if not streams.on_github():
        return
    _annotate("error", "Compiler crash", f"{report.signature.summary} ({report.after.lines} lines, {report.status})")
    if finding:
        _annotate("notice", "Bisection", finding)
    if (issue := report.bundle / "issue.md").exists():
        _append("GITHUB_STEP_SUMMARY", issue.read_text(encoding="utf-8", errors="replace"))
    end = uuid.uuid4().hex
    outputs = {"bundle": str(report.bundle), "signature": report.signature.id, "status": report.status}
    _append("GITHUB_OUTPUT", "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items()))
