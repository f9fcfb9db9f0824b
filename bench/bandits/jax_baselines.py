"""Play the worlds and policies of `batched.py` in JAX: `jit` and `scan` over float32 episodes.

Each choice here is the quickest of those measured on a CPU.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bench.bandits.batched import play_round

_ROUNDS_PER_DRAW = 10  # one large draw of random numbers costs less than many small ones
_MOST_ARMS_BY_MASK = 20


def final_regret(world, policy, rounds, episodes, *, seed=0, batch=None):
    """Return each episode's regret. The first call for a world and a policy compiles.

    Episodes are played `batch` at a time, so time a multiple of `best_batch`.
    """
    if rounds % _ROUNDS_PER_DRAW:
        raise ValueError(f"rounds must be a multiple of {_ROUNDS_PER_DRAW}, got {rounds}")
    batch = batch or min(episodes, best_batch(world, policy))
    # This form of Threefry beat the default one, and the generators rbg, unsafe_rbg and Philox.
    with jax.threefry_partitionable(False):
        keys = jax.random.split(jax.random.key(seed), math.ceil(episodes / batch))
        regrets = [_play(world, policy, batch, key, rounds) for key in keys]
    return np.concatenate(regrets)[:episodes]


def best_batch(world, policy):
    """Return a power of two of episodes, up to 1,024, whose state stays in the cache."""
    state = jax.eval_shape(lambda: policy.start(_Ops, world, 1))
    return 2 ** int(np.clip(np.log2(54_000 / sum(array.size for array in state)), 4, 10))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _play(world, policy, episodes, key, rounds):
    key, world_key = jax.random.split(key)
    truth = world.start(_Ops, _Draws(world_key), episodes)
    state = policy.start(_Ops, world, episodes)
    rehearsal = _Draws(key)  # counts the numbers that a round takes, and is compiled away
    play_round(_Ops, rehearsal, world, policy, truth, state, jnp.int32(1))

    def one_round(carry, inputs):
        uniforms, t = inputs
        rng = _Draws(jax.random.fold_in(key, -t), uniforms)
        state, regret = play_round(_Ops, rng, world, policy, truth, carry[0], t)
        return (state, carry[1] + regret), None

    def some_rounds(i, carry):
        shape = (_ROUNDS_PER_DRAW, rehearsal.used, episodes)
        uniforms = jax.random.uniform(jax.random.fold_in(key, i), shape)
        times = i * _ROUNDS_PER_DRAW + jnp.arange(1, _ROUNDS_PER_DRAW + 1)
        return lax.scan(one_round, carry, (uniforms, times))[0]

    start = (state, jnp.zeros(episodes))
    return lax.fori_loop(0, rounds // _ROUNDS_PER_DRAW, some_rounds, start)[1]


class _Draws:
    """Hands out the rows of `uniforms` in turn, or else draws from `key`."""

    def __init__(self, key, uniforms=None):
        self.key, self.uniforms, self.used = key, uniforms, 0

    def uniform(self, shape):
        start, self.used = self.used, self.used + math.prod(shape[:-1])
        if self.uniforms is None:
            return jax.random.uniform(jax.random.fold_in(self.key, start), shape)
        return self.uniforms[start : self.used].reshape(shape)

    def normal(self, shape):
        return _Ops.keep(_to_normal(self.uniform(shape)))

    def beta(self, a, b):
        first, second = _gamma(self.key, jnp.stack([a, b]))
        return first / (first + second)


def _to_normal(uniforms):
    return math.sqrt(2) * lax.erf_inv(2 * uniforms - 1 + 2**-23)


def _gamma(key, shapes):
    """Marsaglia and Tsang's method on whole arrays; `jax.random.gamma` goes one value at a time."""
    d = shapes - 1 / 3

    def attempt(carry):
        i, values = carry
        u, w = jax.random.uniform(jax.random.fold_in(key, i), (2, *d.shape))
        z = _Ops.keep(_to_normal(w))
        v = (1 + z * lax.rsqrt(9 * d)) ** 3
        accepted = (v > 0) & (jnp.log(u) < z * z / 2 + d * (1 - v + jnp.log(v)))
        return i + 1, jnp.where((values == 0) & accepted, d * v, values)

    return lax.while_loop(lambda carry: carry[1].min() == 0, attempt, (0, jnp.zeros_like(d)))[1]


class _Ops:
    xp = jnp
    keep = staticmethod(lax.optimization_barrier)  # or XLA computes a value anew for each use

    @staticmethod
    def dot(array, x):
        # Written out, this sum is several times quicker than `sum(axis)`.
        return sum(array[..., i, :] * x[i] for i in range(len(x)))

    @staticmethod
    def max(array):
        return array.max(axis=0)

    @staticmethod
    def argmax(array):
        # XLA's own argmax does not use vector instructions.
        arms = jnp.arange(len(array), dtype=jnp.float32)[:, None]
        return jnp.where(array == array.max(axis=0), arms, 0).max(axis=0).astype(jnp.int32)

    @staticmethod
    def take(array, arm):
        index = jnp.broadcast_to(arm, (1, *array.shape[1:]))
        return jnp.take_along_axis(array, index, axis=0, mode="promise_in_bounds")[0]

    @staticmethod
    def add(array, arm, change):
        if len(array) <= _MOST_ARMS_BY_MASK:
            arms = jnp.arange(len(array)).reshape(-1, *[1] * change.ndim)
            return array + jnp.where(arms == arm, change, 0)
        played = array.at[arm, ..., jnp.arange(len(arm))]
        return played.add(
            jnp.moveaxis(change, -1, 0), unique_indices=True, mode="promise_in_bounds"
        )
