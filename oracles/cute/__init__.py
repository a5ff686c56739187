"""CuTe DSL: kernels in Python, and their IR."""

from reducer.contracts import Backend

BACKEND = Backend(
    packages=("cutlass",),
    variables=("CUTE_DSL_",),
    caches=("CUTE_DSL_CACHE_DIR",),
    tracker="https://github.com/NVIDIA/cutlass/issues",
)
