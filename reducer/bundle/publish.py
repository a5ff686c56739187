"""Writes the files that tell others about the result."""

import json
from dataclasses import replace

from ..contracts import Program
from . import issue
from .folder import Folder, hold
from .privacy import scrub
from .report import Report


def encode(report: Report) -> bytes:
    return json.dumps(report.to_json(), indent=1).encode() + b"\n"


def publish(folder: Folder, report: Report, program: Program) -> None:
    files = {
        "report.json": encode(report),
        "issue.md": issue.render(report, program.listing()).encode(errors="replace"),
    }
    if packed := issue.archive(report, files):
        files["repro.zip"] = packed
    folder.commit(files, remove=["repro.zip"])


def add_section(report: Report, program: Program, title: str, text: str) -> None:
    """Put a later finding in `issue.md`, in place of an earlier one of that title."""
    with hold(report.bundle) as folder:
        current = Report.read(report.bundle)
        publish(folder, replace(current, sections={**current.sections, title: scrub(text)}), program)
