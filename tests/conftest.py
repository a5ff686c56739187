import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks import pinned
from reducer.sandbox import machine

os.environ.update(ORT_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
os.environ.pop("GITHUB_ACTIONS", None)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def toolchain():
    """`toolchain("ort-1.20")` gives an interpreter."""
    return pinned.toolchain


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent.parent / "samples"


@pytest.fixture(scope="session")
def tool():
    """`tool("mlir-opt-19")` skips the test where that system tool is missing."""

    def need(name):
        if not shutil.which(name):
            pytest.skip(f"missing system tool: {name}")
        return name

    return need


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, **options):
        command = [sys.executable, "-m", "reducer", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    return run


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests also wait for time-outs and for servers, so one more worker than cores keeps the cores busy."""
    return machine.cores() + 1


def pytest_sessionfinish(session):
    """CI installs every tool, so a skip there is a hole."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("REDUCER_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
