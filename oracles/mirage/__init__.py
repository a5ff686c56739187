"""Mirage, the superoptimizer."""

from reducer.contracts import Backend

BACKEND = Backend(
    packages=("mirage",),
    tracker="https://github.com/mirage-project/mirage/issues",
)
