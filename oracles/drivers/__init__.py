"""Scripts that run under the toolchain's interpreter: Python 3.8+, the standard library and that toolchain alone.

They are read as files and never imported here, so that no toolchain enters the reducer's own process.
"""

from pathlib import Path


def source(name: str) -> bytes:
    return Path(__file__).with_name(name).read_bytes()
