"""Triton: kernels in Python, and their IR."""

from reducer.contracts import Backend
from reducer.contracts.backend import for_each

from .messages import front_end_error

BACKEND = Backend(
    packages=("triton",),
    variables=("TRITON_",),
    caches=("TRITON_CACHE_DIR", "CUDA_CACHE_PATH"),
    tracker="https://github.com/triton-lang/triton/issues",
    refine=for_each(front_end_error),
)
