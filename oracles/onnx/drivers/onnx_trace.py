"""trace.py ort|reference [SETTING...]: run the stages of plan.json, and record their results until one fails.

`index` gets a line for each stage that ends, and `tensors` the data. Both are whole whenever a signal strikes.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .model_io import DTYPES, Message

ALWAYS_BYTES = 4096  # Shapes, axes and indices are this small, and without them a cut is not even valid.
LARGEST_BYTES, TOTAL_BYTES = 8 << 20, 128 << 20


def declare(path: str, feeds: dict[str, Any]) -> None:
    """Shape inference does not know the results of a runtime's own ops, so such an input takes its value's type."""
    model, elements = Message("Model", Path(path).read_bytes()), {np.dtype(name): n for n, name in DTYPES.items()}
    for port in (port for port in model.one("graph")["input"] if not port["type"]):
        port["type"].append(Message("Type"))
        port.one("type")["tensor"].append(Message("TensorType"))
        port.one("type").one("tensor")["elem_type"].append(elements[feeds[port.one("name")].dtype])
    Path(path).with_suffix(".typed").write_bytes(bytes(model))


def runner(path: str, feeds: dict[str, Any]) -> Any:
    if sys.argv[1] == "ort":
        from run_model import load  # type: ignore[import-not-found]

        declare(path, feeds)
        path = str(Path(path).with_suffix(".typed"))
        return load(path, {**dict(word.split("=", 1) for word in sys.argv[2:]), "level": "none"})
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(path)


def main() -> None:
    stages, values = json.loads(Path("plan.json").read_text()), dict(np.load("feeds.npz"))
    last_read = {name: at for at, (reads, _) in enumerate(stages) for name in reads}
    with open("index", "w") as index, open("tensors", "wb") as data:
        for at, (reads, writes) in enumerate(stages):
            feeds = {name: values[name] for name in reads}
            results = runner(f"{at}.onnx", feeds).run(writes, feeds) if writes else []
            entries = []
            for name, result in zip(writes, results):
                if isinstance(result, (np.ndarray, np.generic)) and result.dtype.kind in "biuf":
                    values[name] = array = np.asarray(result)
                    fits = array.nbytes <= (LARGEST_BYTES if data.tell() < TOTAL_BYTES else ALWAYS_BYTES)
                    entries.append([name, array.dtype.str, array.shape, [data.tell(), array.nbytes] if fits else None])
                    data.write(array.tobytes() if fits else b"")
            values = {name: value for name, value in values.items() if last_read.get(name, -1) > at}
            data.flush()
            print(json.dumps(entries), file=index, flush=True)


if __name__ == "__main__":
    main()
