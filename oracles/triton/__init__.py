"""Triton: kernels in Python, and their IR."""

from functools import partial

from reducer.contracts import Backend
from reducer.contracts.backend import for_each

from ..common import hooks
from .drivers.records import TRITON
from .messages import refined

BACKEND = Backend(
    packages=("triton",),
    variables=TRITON.variables,
    hooks=partial(hooks.files, "triton", "triton/hooks"),
    caches=("TRITON_CACHE_DIR", "CUDA_CACHE_PATH"),
    tracker="https://github.com/triton-lang/triton/issues",
    refine=for_each(refined),
)
# Statements for a fork server. Each process hashes the whole of Triton for the key of its cache, which takes a second.
# The function that does so moves between releases.
WARM_UP = ("import triton", "triton.compiler.compiler.triton_key()", "triton.runtime.cache.triton_key()")
