import os
from types import SimpleNamespace

import pytest

from reducer.contracts import Signature


@pytest.fixture
def session():
    return SimpleNamespace(signature=Signature("assertion", "exp", ""))


@pytest.fixture
def mirage(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return os.environ.get("REDUCER_MIRAGE_PYTHON") or pytest.skip(
        "Mirage takes minutes to build: run .ci/build-mirage.sh DIR and set REDUCER_MIRAGE_PYTHON=DIR/bin/python"
    )
