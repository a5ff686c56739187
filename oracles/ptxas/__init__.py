"""NVIDIA's assembler of PTX. It needs no GPU."""

from reducer.contracts import Backend

BACKEND = Backend(tracker="https://developer.nvidia.com/bugs")
