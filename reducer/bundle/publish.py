"""Writes the files that tell others about the result."""

import json
from dataclasses import replace

from ..contracts import Program
from . import issue
from .folder import Folder, hold
from .report import Report


def encode(report: Report) -> bytes:
    return json.dumps(report.to_json()).encode()


def publish(folder: Folder, report: Report, program: Program) -> Report:
    """Write the report, the issue and the archive. Returns the report as it is stored."""
    text = issue.render(report, program.listing()).encode(errors="replace")
    folder.commit({"report.json": encode(report), "issue.md": text}, ["repro.zip"], {*report.files, *report.drivers})
    if packed := issue.archive(report):
        folder.commit({"repro.zip": packed}, verbatim=["repro.zip"])
    return Report.read(folder.path)


def add_section(report: Report, program: Program, title: str, text: str) -> None:
    """Put a later finding in `issue.md`, in place of an earlier one of that title."""
    with hold(report.bundle) as folder:
        current = Report.read(report.bundle)
        publish(folder, replace(current, sections={**current.sections, title: text}), program)
