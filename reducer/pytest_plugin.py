"""`pytest --reduce`: shrinks each distinct compiler crash among the failed tests, one bundle a bug.

Every pytest of the environment loads this module, so nothing at its top level may need a recent release.
"""

from __future__ import annotations

import itertools
import os
import re
import subprocess
import sys
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_NATIVE = re.compile(r"crashed while running|\b[A-Z]+ ERROR: |Assertion `|Stack dump:")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("reducer")
    group.addoption("--reduce", action="store_true", help="shrink each distinct compiler crash among the failures")
    group.addoption("--reduce-dir", default="crashes.reduced", metavar="DIR", help="where the bundles go")
    group.addoption("--reduce-budget", default="600", metavar="S", help="seconds for each bug (default 600)")


def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """pytest picks its root folder before it knows our options, so it takes a separate value for a test's path."""
    for flag, value in itertools.pairwise(args):
        is_outside = not Path(value).resolve().is_relative_to(Path.cwd().resolve()) if flag == "--reduce-dir" else False
        if is_outside and os.path.exists(value):
            raise pytest.UsageError(
                f"Write --reduce-dir={value}, or pytest looks for its configuration in that folder."
            )


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    """Keep the exception whole, since `--tb` decides how much of it the report holds."""
    outcome = yield
    if call.excinfo and item.config.getoption("reduce"):
        outcome.get_result().reducer_traceback = "".join(traceback.format_exception(call.excinfo.value))


def _crashes(reports: list[pytest.TestReport]) -> dict[str, tuple[str, str]]:
    """Signature id to summary and first test. An ordinary failed assertion of a test is no crash."""
    from . import plugins
    from .signatures.scan import failures

    packages = "|".join(re.escape(name) for backend in plugins.backends() for name in backend.packages)

    found: dict[str, tuple[str, str]] = {}
    for report in reports:
        raised = getattr(report, "reducer_traceback", report.longreprtext)
        text = f"{report.capstderr}\n{raised}"
        if re.search(rf"[/\\](?:{packages})[/\\]", raised) or _NATIVE.search(text):
            signature = next(iter(failures(text)), None)
            # A test that takes its xdist worker down leaves nothing to tell it by.
            key = signature.id if signature else re.sub(r"\W+", "-", report.nodeid.partition("[")[0])
            found.setdefault(key, (signature.summary if signature else "the test's process died", report.nodeid))
    return found


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    is_xdist_worker = hasattr(config, "workerinput")  # The main process gets all its reports.
    if not config.getoption("reduce") or os.environ.get("REDUCER_UNDER_PYTEST") or is_xdist_worker:
        return
    terminalreporter.section("reducer")
    failed = (report for key in ("failed", "error") for report in terminalreporter.stats.get(key, ()))
    crashes = _crashes([report for report in failed if isinstance(report, pytest.TestReport)])
    if not crashes:
        terminalreporter.line("No compiler crash among the failures.")
    for key, (summary, test) in crashes.items():
        bundle = Path(config.invocation_params.dir, config.getoption("reduce_dir"), key)
        options = ["-o", str(bundle), "--budget", config.getoption("reduce_budget")]
        again = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--tb=native", f"{{}}/{test}"]
        command = [sys.executable, "-m", "reducer", "shrink", str(config.rootpath), *options, "--", *again]
        env = {**os.environ, "REDUCER_UNDER_PYTEST": "1"}  # The project's own options may hold --reduce.
        done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
        outcome = str(bundle) if done.returncode == 0 else done.stderr.strip().rpartition("\n")[2]
        terminalreporter.line(f"{summary}\n    {test}: {outcome}")
