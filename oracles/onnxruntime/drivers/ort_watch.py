"""watch.py SCRIPT|-m MODULE [ARGUMENT...]: run the user's script, and save what it first feeds a model in fed.npz."""

from __future__ import annotations

import os
import sys
import zipfile
from typing import Any

import numpy as np
import onnxruntime as ort

from ...common.drivers.runtime import run_program, wrap

SAVED = os.path.abspath("fed.npz")


def run(original: Any, session: Any, output_names: Any, input_feed: Any, run_options: Any = None) -> Any:
    ort.InferenceSession.run = original
    with zipfile.ZipFile(SAVED, "w") as archive:
        for name, value in input_feed.items():
            if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, value)
    return original(session, output_names, input_feed, run_options)


if __name__ == "__main__":
    wrap(ort.InferenceSession, "run", run)
    run_program(sys.argv[1:])
