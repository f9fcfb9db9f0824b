"""A study's settings: everything that its results depend on."""

import functools
from dataclasses import dataclass

import numpy as np

from fastbandit.bandits.blueprint import Blueprint, Learner
from fastbandit.bandits.environment import Environment
from fastbandit.bandits.policy import Policy

# Past this many rounds, a round's change to a posterior nears float32's rounding.
_MOST_SINGLE_ROUNDS = 250_000
_MOST_MARKS = 1000


@dataclass(frozen=True)
class Design:
    policies: dict[str, Policy]
    env: Environment
    rounds: int
    episodes: int
    seed: int
    batch_size: int

    @functools.cached_property
    def marks(self) -> np.ndarray:
        """The rounds, counted from 1, after which regret is noted."""
        return thinned_rounds(self.rounds, _MOST_MARKS)

    @property
    def late_round(self) -> int:
        """The last tenth of the rounds, which counts as late, starts at this index."""
        return self.rounds * 9 // 10

    @property
    def world_dtype(self) -> type[np.floating]:
        double = self.env.needs_double or self.rounds > _MOST_SINGLE_ROUNDS
        return np.float64 if double else np.float32

    def blueprint(self, name: str) -> Blueprint:
        return self.policies[name].blueprint(self.env.n_arms, self.env.n_features)

    def learner(self, name: str) -> Learner:
        return self.blueprint(name).learner(self.batch_size)


def thinned_rounds(rounds: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced round numbers, and ending at `rounds`."""
    steps = (digit * 10**power for power in range(len(str(rounds)) + 1) for digit in (1, 2, 5))
    step = next(step for step in steps if step * most >= rounds)
    return np.append(np.arange(step, rounds, step), rounds)
