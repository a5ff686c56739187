"""The toolchains that the samples crash, for the tests and the benchmarks. Each is built once and cached."""

import fcntl
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from reducer.toolchains import environments

PINS = {
    "triton-3.1": ["triton==3.1.0"],
    "triton-3.2": ["triton==3.2.0"],
    "triton-3.6": ["triton==3.6.0", "torch==2.13.0", "numpy==2.4.6"],
    "triton-3.9": ["triton==3.9.0"],
    "torch-2.14": ["torch==2.14.1", "numpy==2.4.6"],
    "cute-4.2": ["nvidia-cutlass-dsl==4.2.0", "pytest==8.4.2"],
    "cute-4.9": ["nvidia-cutlass-dsl==4.9.0"],
    "ort-1.16": ["onnxruntime==1.16.3", "onnx==1.15.0", "numpy==1.26.4"],
    "ort-1.20": ["onnxruntime==1.20.1", "onnx==1.17.0", "numpy==1.26.4"],
    "ort-1.32": ["onnxruntime==1.32.0", "onnx==1.23.2"],
    "openvino-2026.5": ["onnxruntime==1.32.0"],
    "iree-2024.4": ["iree-compiler==20240410.859"],
    "iree-onnx-2024.4": ["iree-compiler==20240410.859", "onnx==1.16.2", "onnxruntime==1.20.1", "numpy==1.26.4"],
    "iree-3.1": ["iree-base-compiler==3.1.0"],
    "iree-3.13": ["iree-base-compiler==3.13.0"],
    "iree-onnx-3.13": [
        "iree-base-compiler==3.13.0",
        "iree-base-runtime==3.13.0",
        "onnx==1.24.0",
        "onnxruntime==1.32.0",
    ],
    "ptxas-13.0": ["setuptools"],
    "jax-0.8": ["jax==0.8.0", "jaxlib==0.8.0"],
    "jax-0.10": ["jax==0.10.2", "jaxlib==0.10.2"],
    "hidet-0.3": ["hidet==0.3.0", "onnx==1.15.0", "numpy==1.26.4", "cuda-python==12.2.0"],
}
# These are installed without their dependencies. OpenVINO's include a package that sends usage reports.
ALONE = {"openvino-2026.5": ["openvino==2026.5.1"], "ptxas-13.0": ["nvidia-cuda-nvcc==13.0.88"]}
SAME_AS = {"torch-2.13": "triton-3.6"}  # One copy of torch serves both.


def python_312() -> str:
    found = [*sorted(Path.home().glob(".pyenv/versions/3.12.*/bin/python")), shutil.which("python3.12")]
    return next((str(path) for path in found if path), "3.12")


def with_pip(name: str, *steps: Sequence[str], python: str = sys.executable) -> str:
    """pip honours a configured folder of wheels, which may hold torch's small CPU build; uv would take 3 GB."""
    folder = environments.cache_folder() / "environments" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
            for step in steps:
                subprocess.run([folder / "bin/pip", "install", "-q", *step], check=True)
            (folder / "ready").touch()
    return str(folder / "bin/python")


@cache
def toolchain(name: str, *more: str) -> str:
    """The interpreter of a name above, or of a pin such as `egglog==1.0`."""
    name = SAME_AS.get(name, name)
    pins = [*PINS.get(name, [name]), *more]
    if name in ALONE:
        return with_pip(name, pins, ["--no-deps", *ALONE[name]])
    if any(pin.startswith("torch==") for pin in pins):
        return with_pip("-".join(pins).replace("==", ""), pins)
    return environments.environment(pins, python_312() if name.startswith("cute-") else None)
