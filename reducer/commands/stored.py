"""Opens a bundle for further work."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..bundle.report import Report
from ..contracts import INPUT, PYTHON, Command, Options, ReducerError, Request
from ..toolchains import environments
from .request import normalise
from .workbench import Workbench, workbench

STATE = ".local/state.json"


def state_of(request: Request, command: Command) -> bytes:
    """What `report.json` leaves out because it is this machine's own."""
    state = {
        "python": request.python,
        "good_python": request.good_python,
        "words": command.words,
        "env": dict(command.env),
        "writable": [os.path.abspath(path) for path in request.options.writable],
        "sandbox": request.options.sandbox,
    }
    return json.dumps(state).encode()


@dataclass(frozen=True)
class Stored:
    report: Report
    request: Request
    command: Command

    def workbench(self) -> AbstractContextManager[Workbench]:
        return workbench(self.request, self.report.strategy, self.command)

    def on(self, python: str) -> "Stored":
        return replace(self, request=replace(self.request, python=python))


def open_bundle(path: str | Path, options: Options, words: str | Sequence[str | Path] | None = None) -> Stored:
    """`options` may name another toolchain. `words` is another command, or just another tool for the stored one."""
    bundle = Path(os.path.abspath(path))
    report = Report.read(bundle)
    if missing := [name for name in (report.repro, *report.drivers) if not (bundle / name).exists()]:
        raise ReducerError(f"{bundle} is damaged: {missing[0]} is missing.")
    state = _state(bundle)
    stored = tuple(state.get("words") or map(os.path.expanduser, report.command))
    given = [words] if isinstance(words, str) and " " not in words else words
    if given and not isinstance(given, str) and len(given) == 1:
        given = [given[0], *stored[1:]]
    final, named = normalise(given, bundle / report.repro) if given else (stored, None)
    tool = final[0]
    if (
        tool != PYTHON
        and INPUT not in tool
        and tool.removeprefix("./") not in report.drivers
        and not shutil.which(tool)
    ):
        raise ReducerError(f"The bundle's command {tool!r} was not found; install it, or give a command after `--`.")

    remembered = state.get("python") if not options.with_ and os.path.exists(state.get("python", "")) else None
    python = environments.interpreter(options.python or named or remembered, options.with_)
    options = replace(
        options,
        oracle=report.oracle,
        match=report.options.get("match"),
        target=options.target or report.options.get("target"),
        timeout=options.timeout or report.options.get("timeout"),
        keep_command=options.keep_command or bool(report.options.get("keep_command")),
        settings={**report.options.get("settings", {}), **options.settings},
        writable=options.writable or [path for path in state.get("writable", ()) if os.path.exists(path)],
        sandbox=state.get("sandbox", "auto") if options.sandbox == "auto" else options.sandbox,
    )
    drivers = {name: (bundle / name).read_bytes() for name in report.drivers}
    request = Request(bundle / report.repro, final, python, options, state.get("good_python"))
    return Stored(report, request, Command(final, state.get("env", report.env), drivers))


def _state(bundle: Path) -> dict[str, Any]:
    """A bundle that came from elsewhere has none."""
    try:
        return dict(json.loads((bundle / STATE).read_text()))
    except (OSError, ValueError, TypeError):
        return {}
