"""JAX and XLA: scripts, StableHLO and HLO."""

from functools import partial

from reducer.contracts import Backend

from ..common import hooks

BACKEND = Backend(
    packages=("jax", "jaxlib"),
    variables=("JAX_", "XLA_"),
    hooks=partial(hooks.files, "jax", "jax/hooks"),
    tracker="https://github.com/jax-ml/jax/issues",
)
