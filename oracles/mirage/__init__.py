"""Mirage, the superoptimizer."""

from functools import partial

from reducer.contracts import Backend

from ..common import hooks

BACKEND = Backend(
    packages=("mirage",),
    hooks=partial(hooks.files, "mirage", "mirage/hooks"),
    tracker="https://github.com/mirage-project/mirage/issues",
)
