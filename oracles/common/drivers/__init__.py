"""Scripts that run under the toolchain's interpreter: Python 3.8+, the standard library and that toolchain alone.

Each back end keeps its own in a `drivers` folder. They are read as files and never imported, so that no toolchain
enters the reducer's own process.
"""

from pathlib import Path


def source(name: str) -> bytes:
    """The text of a driver, named as `triton/no_gpu.py` for `oracles/triton/drivers/no_gpu.py`."""
    backend, _, file = name.partition("/")
    return (Path(__file__).parents[2] / backend / "drivers" / file).read_bytes()
