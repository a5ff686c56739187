"""JAX and XLA: scripts, StableHLO and HLO."""

from reducer.contracts import Backend

BACKEND = Backend(
    packages=("jax", "jaxlib"),
    variables=("JAX_", "XLA_"),
    tracker="https://github.com/jax-ml/jax/issues",
)
