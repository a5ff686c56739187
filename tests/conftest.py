import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from reducer import toolchains

os.environ.update(ORT_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
os.environ.pop("GITHUB_ACTIONS", None)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

PINS = {
    "triton-3.1": ["triton==3.1.0"],
    "triton-3.2": ["triton==3.2.0"],
    "triton-3.6": ["triton==3.6.0", "torch==2.13.0", "numpy==2.4.6"],
    "cute-4.2": ["nvidia-cutlass-dsl==4.2.0", "pytest==8.4.2"],
    "ort-1.16": ["onnxruntime==1.16.3", "onnx==1.15.0", "numpy==1.26.4"],
    "ort-1.20": ["onnxruntime==1.20.1", "onnx==1.17.0", "numpy==1.26.4"],
    "ort-1.32": ["onnxruntime==1.32.0", "onnx==1.23.2"],
    "hidet-0.3": ["hidet==0.3.0", "onnx==1.15.0", "numpy==1.26.4", "cuda-python==12.2.0"],
}
SAME_AS = {"torch-2.13": "triton-3.6"}  # one copy of torch serves both


def _python_312():
    found = [*sorted(Path.home().glob(".pyenv/versions/3.12.*/bin/python")), shutil.which("python3.12")]
    return next((str(path) for path in found if path), "3.12")


def _with_pip(pins):
    """pip honours a configured folder of wheels, which may hold torch's small CPU build; uv would take 3 GB."""
    import fcntl

    folder = toolchains.cache_folder() / "environments" / "-".join(pins).replace("==", "")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "-q", *pins], check=True)
            (folder / "ready").touch()
    return str(folder / "bin/python")


@pytest.fixture(scope="session")
def toolchain():
    """`toolchain("ort-1.20")` or `toolchain("egglog==1.0")` gives an interpreter, built once and cached."""

    def build(name, *more):
        name = SAME_AS.get(name, name)
        pins = [*PINS.get(name, [name]), *more]
        if any(pin.startswith("torch==") for pin in pins):
            return _with_pip(pins)
        return toolchains.environment(pins, _python_312() if name == "cute-4.2" else None)

    return build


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


def pytest_sessionfinish(session):
    """CI installs every tool, so a skip there is a hole."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("REDUCER_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
