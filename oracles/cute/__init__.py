"""CuTe DSL: kernels in Python, and their IR."""

from functools import partial

from reducer.contracts import Backend

from ..common import hooks

BACKEND = Backend(
    packages=("cutlass",),
    variables=("CUTE_DSL_",),
    hooks=partial(hooks.files, "cutlass", "cute/hooks"),
    caches=("CUTE_DSL_CACHE_DIR",),
    tracker="https://github.com/NVIDIA/cutlass/issues",
)
# Every run gets this. The cache has a fixed place under /tmp, where it could hide a failure, and where the sandbox bars
# even the import of the library from writing.
NO_CACHE = {"CUTE_DSL_DISABLE_FILE_CACHING": "1"}
