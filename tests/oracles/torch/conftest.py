import os

import pytest


@pytest.fixture(scope="session")
def python(toolchain):
    """An interpreter with torch. Name another in REDUCER_TORCH_PYTHON to test the hooks on another release."""
    return os.environ.get("REDUCER_TORCH_PYTHON") or toolchain("torch-2.13")
