"""false_alarms [backend|real]: count the healthy ONNX models that reducer would report as bugs of ONNX Runtime.

`backend` takes the ONNX package's own backend test models. One is healthy if ONNX Runtime gives its stored outputs. It
is tried with its stored inputs, and with made-up ones. `real` takes MiniLM, and SqueezeNet and ShuffleNet with seeded
weights, as they are and after ONNX Runtime's quantiser, on 10 inputs each.

To save time, the driver's comparison runs on every model in one process. Only a model that fails it goes to `reducer
shrink`, which must then exit 3.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from oracles.common import drivers
from oracles.onnx.runtime import ORT_DRIVER, driver_files

from . import pinned
from .measuring import QUIET, SHRINK, measure, print_table

WORKER = Path(__file__).with_name("false_alarms_worker.py")
DOES_NOT_FAIL = 3


def main() -> None:
    python, rows = pinned.toolchain("ort-1.32", "huggingface-hub"), []
    # This is the last of the pinned releases of ONNX whose wheel holds the models of its node tests.
    (data,) = Path(pinned.toolchain("ort-1.20")).parents[1].glob("lib/*/site-packages/onnx/backend/test/data")
    for part in sys.argv[1:] or ("backend", "real"):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for file, content in {**driver_files(ORT_DRIVER), **drivers.files("onnx/compare.py")}.items():
                (folder / file).write_bytes(content)
            shutil.copy(WORKER, folder)
            subprocess.run([python, WORKER.name, part, data], cwd=folder, env=os.environ | QUIET, check=True)
            for group, (count, failing) in json.loads((folder / "results.json").read_text()).items():
                ends = {
                    path: measure(
                        [*SHRINK, path, "--python", python, "--budget", "20", "-o", f"{path}.out"], folder
                    ).status
                    for path in failing
                }
                reported = [Path(path).stem for path, status in ends.items() if status == 0]
                refused = [Path(path).stem for path, status in ends.items() if status not in (0, DOES_NOT_FAIL)]
                rows.append([group, count, len(failing), len(refused), len(reported)])
                print(f"{group}: reported {reported}, refused {refused}", file=sys.stderr)
    print_table(["Healthy models", "Tried", "Fail the first run", "Refused with advice", "Reported as a bug"], rows)


if __name__ == "__main__":
    main()
