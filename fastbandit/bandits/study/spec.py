"""A study's settings: all that an episode depends on, but for the policy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastbandit.bandits.devices.lookup import DEVICES
from fastbandit.bandits.limits import MAX_EPISODES, MAX_ROUNDS
from fastbandit.bandits.study.delay import Delay
from fastbandit.bandits.worlds.base import Environment
from fastbandit.checks import flag, one_of, whole_number

_MOST_CURVE_ROUNDS, _MOST_QUANTILE_ROUNDS = 1000, 100


@dataclass(frozen=True, eq=False)
class StudySpec:
    """Make one with `checked`, since kernels trust it."""

    env: Environment
    rounds: int
    episodes: int
    seed: int
    batch_size: int
    device: str
    delay: Delay
    warm_start: bool
    curve_rounds: np.ndarray  # after which the mean regret is recorded, counted from 1
    quantile_rounds: np.ndarray  # those of them after which episodes' own regrets are kept

    @classmethod
    def checked(
        cls,
        env: Environment,
        rounds: int,
        episodes: int,
        seed: int = 0,
        batch_size: int = 1,
        device: str = "cpu",
        delay: Any = 0,
        warm_start: bool = False,
    ) -> "StudySpec":
        if not isinstance(env, Environment):
            raise TypeError(f"env must be an environment, such as fb.ContextualMAB(), got {env!r}")
        rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)
        env.check_rounds(rounds)
        return cls(
            env,
            rounds,
            whole_number("episodes", episodes, 1, MAX_EPISODES),
            whole_number("seed", seed, 0),
            min(whole_number("batch_size", batch_size), rounds),
            one_of("device", device, DEVICES),
            Delay.checked(delay, rounds),
            flag("warm_start", warm_start),
            *_recorded_rounds(rounds),
        )

    @property
    def late_round(self) -> int:
        """The last tenth of the rounds, which counts as late, starts at this index."""
        return self.rounds * 9 // 10

    @property
    def world_dtype(self) -> type[np.floating]:
        return np.float32 if self.rounds <= self.env.float32_rounds else np.float64

    def most_points(self, n_rounds: int) -> int:
        """The most of `curve_rounds` that any `n_rounds` consecutive rounds hold."""
        ends = self.curve_rounds.searchsorted(self.curve_rounds + n_rounds)
        return int((ends - np.arange(len(ends))).max())


def thinned_rounds(rounds: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced round numbers, and ending at `rounds`."""
    steps = (digit * 10**power for power in range(len(str(rounds)) + 1) for digit in (1, 2, 5))
    step = next(step for step in steps if step * most >= rounds)
    return np.append(np.arange(step, rounds, step), rounds)


def every_nth(rounds: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of these rounds, evenly spaced and with the last."""
    step = -(-len(rounds) // most)
    return rounds[(len(rounds) - 1) % step :: step]


def _recorded_rounds(rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced rounds for a linear axis, and 1, 2, …, 9, 10, 20, … for a logarithmic one."""
    even = thinned_rounds(rounds, _MOST_CURVE_ROUNDS)
    sparse = every_nth(even, _MOST_QUANTILE_ROUNDS)
    early = np.outer(10 ** np.arange(len(str(rounds))), np.arange(1, 10)).ravel()
    curve = np.union1d(early[early < even[0]], even)
    return curve, np.union1d(np.intersect1d(early[10 * early < rounds], curve), sparse)
