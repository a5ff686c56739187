"""watch.py SCRIPT|-m MODULE [ARGUMENT...]: run the user's script, and save what it first feeds a model in fed.npz."""

from __future__ import annotations

import os
import runpy
import sys
import zipfile
from typing import Any

import numpy as np
import onnxruntime as ort

SAVED = os.path.abspath("fed.npz")
original = ort.InferenceSession.run


def run(self: Any, output_names: Any, input_feed: Any, run_options: Any = None) -> Any:
    ort.InferenceSession.run = original
    with zipfile.ZipFile(SAVED, "w") as archive:
        for name, value in input_feed.items():
            if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, value)
    return original(self, output_names, input_feed, run_options)


if __name__ == "__main__":
    ort.InferenceSession.run = run
    is_module = sys.argv[1] == "-m"
    del sys.argv[: 1 + is_module]
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")
