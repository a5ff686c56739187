import jax
import jax.numpy as jnp


def mlp(params, x):
    for w, b in params:
        x = jnp.tanh(x @ w + b)
    return x


@jax.jit
def step(params, x):
    start = jnp.zeros(3, jnp.int32)
    def body(state):
        old, new = state
        jax.lax.fori_loop(0, 5, lambda i, t: (t[0], t[1] + 1), (0, 0))
        return old, jnp.zeros(3, jnp.int32)
    _, left = jax.lax.while_loop(lambda s: jnp.any(s[1] != s[0]), body, (start, start))
    return mlp(params, x).sum(), left


params = [(jnp.ones((8, 8)), jnp.ones(8))] * 3
print(step(params, jnp.ones((4, 8))))
