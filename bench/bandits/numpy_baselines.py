"""Play the worlds and policies of `batched.py` in NumPy, on many float32 episodes at once."""

import numpy as np

from bench.bandits.batched import play_round


def final_regret(world, policy, rounds, episodes, *, seed=0, batch=None):
    """Return each episode's regret. They are played `batch` at a time."""
    batch = batch or best_batch(world, policy)
    rng = _Draws(seed)
    sizes = (min(batch, episodes - start) for start in range(0, episodes, batch))
    return np.concatenate([_play(world, policy, size, rng, rounds) for size in sizes])


def best_batch(world, policy):
    """Return a power of two of episodes, up to 32,768, that hides the cost of NumPy's calls."""
    size = sum(array.size for array in policy.start(_Ops, world, 1))
    return 2 ** int(np.clip(np.log2(1_400_000 / size), 7, 15))


def _play(world, policy, episodes, rng, rounds):
    truth, state = world.start(_Ops, rng, episodes), policy.start(_Ops, world, episodes)
    total = np.zeros(episodes, np.float32)
    for t in range(1, rounds + 1):
        state, regret = play_round(_Ops, rng, world, policy, truth, state, t)
        total += regret
    return total


class _Draws:
    def __init__(self, seed):
        self.generator = np.random.Generator(np.random.SFC64(seed))

    def uniform(self, shape):
        return self.generator.random(shape, np.float32)

    def normal(self, shape):
        return self.generator.standard_normal(shape, np.float32)

    def beta(self, a, b):
        first, second = (self.generator.standard_gamma(c, dtype=np.float32) for c in (a, b))
        return first / (first + second)


class _Ops:
    xp = np

    @staticmethod
    def keep(value):
        return value

    @staticmethod
    def dot(array, x):
        return np.einsum("...ie,ie->...e", array, x)

    @staticmethod
    def max(array):
        return array.max(axis=0)

    @staticmethod
    def argmax(array):
        # NumPy's own argmax would first transpose the array.
        arms = np.arange(len(array), dtype=np.min_scalar_type(len(array)))[:, None]
        return ((array == array.max(axis=0)) * arms).max(axis=0).astype(np.intp)

    @staticmethod
    def take(array, arm):
        return array.take(_flat_index(array, arm))

    @staticmethod
    def add(array, arm, change):
        np.add.at(array.reshape(-1), _flat_index(array, arm).ravel(), change.ravel())
        return array


def _flat_index(array, arm):
    return np.arange(array[0].size).reshape(array.shape[1:]) + arm * array[0].size
