"""Worlds, and the loop that plays one episode in them.

A world is a function `(rng, n)` that draws n contexts, and every arm's mean reward for each.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Episode(NamedTuple):
    contexts: np.ndarray
    arms: np.ndarray
    rewards: np.ndarray
    regret: np.ndarray  # cumulative


def logistic_world(weights=((1.6,), (0.4,)), intercepts=0.0, contexts="uniform"):
    """Make a world with arms × features `weights`.

    `contexts` is "uniform", "normal" or rows to draw from. With episodes × arms × features
    weights, context i is scored by the weights of episode i.
    """
    weights = np.asarray(weights, dtype=float)

    def draw(rng, n):
        shape = (n, weights.shape[-1])
        if not isinstance(contexts, str):
            X = rng.choice(np.asarray(contexts, dtype=float), n)
        else:
            X = {"uniform": rng.random(shape) - 0.5, "normal": rng.normal(size=shape)}[contexts]
        return X, expit((weights @ X[:, :, None])[:, :, 0] + intercepts)

    return draw


def dataset_world(X, y):
    """Make a world that draws rows with replacement, and pays 1 for naming their class."""
    X, y = np.asarray(X, dtype=float), np.asarray(y)
    pays = (y[:, None] == np.unique(y)).astype(float)

    def draw(rng, n):
        rows = rng.integers(len(X), size=n)
        return X[rows], pays[rows]

    return draw


def play(policy, world, rounds, *, batch_size=1, seed=0):
    """Play one episode, with feedback delivered every `batch_size` rounds."""
    rng = np.random.default_rng([seed, 1])  # apart from a policy's stream of the same seed
    contexts, means = world(rng, rounds)
    payouts = (rng.random(means.shape) < means).astype(float)
    arms, rewards = np.zeros(rounds, dtype=int), np.zeros(rounds)
    for t in range(rounds):
        arms[t] = policy.choose(contexts[t])
        rewards[t] = payouts[t, arms[t]]
        if (t + 1) % batch_size == 0:
            batch = slice(t + 1 - batch_size, t + 1)
            policy.update(arms[batch], rewards[batch], contexts[batch])
    regret = means.max(axis=1) - means[np.arange(rounds), arms]
    return Episode(contexts, arms, rewards, regret.cumsum())


def deliveries(delays, batch_size):
    """For each round, the updates that follow it. Each is a list of the rounds that it teaches."""
    waiting = []
    for t in range(len(delays)):
        waiting.append(t)
        due = [s for s in waiting if s + delays[s] <= t] if (t + 1) % batch_size == 0 else []
        waiting = [s for s in waiting if s not in due]
        yield [due[start : start + batch_size] for start in range(0, len(due), batch_size)]
