"""Calls a function of a driver under another release, whose interpreter is $AGAINST_PYTHON."""

from __future__ import annotations

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def _plain(value: Any, back: bool = False) -> Any:
    """Arrays travel as plain data, because a pickled array needs the same NumPy on both sides."""
    if isinstance(value, (list, dict)):
        items = [_plain(each, back) for each in (value.values() if isinstance(value, dict) else value)]
        return dict(zip(value, items)) if isinstance(value, dict) else items
    if back and isinstance(value, tuple):
        dtype, shape, data = value
        return (np.array(data, dtype) if isinstance(data, list) else np.frombuffer(data, dtype)).reshape(shape)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.ravel().tolist() if value.dtype.kind in "OU" else value.tobytes()
    return value


def on_other_release(module: str, function: str, *arguments: Any) -> Any:
    if not os.environ.get("AGAINST_PYTHON"):
        print("Set AGAINST_PYTHON to the interpreter of the release to compare with.")
        sys.exit(125)
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder, "reply")
        command = [os.environ["AGAINST_PYTHON"], __file__, module, function, str(reply)]
        subprocess.run(command, input=pickle.dumps(_plain(list(arguments)), 4), check=True)
        return _plain(pickle.loads(reply.read_bytes()), back=True)


if __name__ == "__main__":
    called = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
    result = called(*_plain(pickle.load(sys.stdin.buffer), back=True))
    Path(sys.argv[3]).write_bytes(pickle.dumps(_plain(result), 4))
