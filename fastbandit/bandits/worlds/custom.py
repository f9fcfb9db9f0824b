"""A world that a user writes in NumPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbandit.bandits.devices.episodes import EpisodeRange, Purpose
from fastbandit.bandits.limits import MAX_ARMS, MAX_FEATURES, bounded_array
from fastbandit.bandits.worlds.base import Environment, Writer
from fastbandit.bandits.worlds.tape import Tape
from fastbandit.checks import whole_number
from fastbandit.kernels.bandits.study.play import LISTED


class CustomBandit(Environment):
    """`generate(rng, rounds)` makes one whole episode, from a NumPy generator.

    It returns the contexts (rounds × features) and every arm's mean reward (rounds × arms); an
    arm then pays 1 with that probability. For other rewards, return a third array with what each
    arm pays, and give their `reward_range`: None for any number.
    """

    needs_double = True  # the scale of its numbers is not known beforehand

    def __init__(
        self,
        generate: Callable[[np.random.Generator, int], tuple],
        n_arms: int,
        n_features: int,
        *,
        reward_range: tuple[float, float] | None = (0.0, 1.0),
    ) -> None:
        if not callable(generate):
            raise TypeError(f"generate must be a function (rng, rounds), got {generate!r}")
        self.generate = generate
        self.n_arms = whole_number("n_arms", n_arms, 1, MAX_ARMS)
        self.n_features = whole_number("n_features", n_features, 0, MAX_FEATURES)
        low, high = (-math.inf, math.inf) if reward_range is None else reward_range
        if not low <= high:
            raise ValueError(f"reward_range must be (lowest, highest), got {reward_range!r}")
        self.reward_range = (float(low), float(high))
        self._fix()

    def describe(self) -> None:
        return None

    def state_size(self, rounds: int) -> int:
        return rounds * (self.n_features + 2 + self.tape_step)

    @property
    def tape_step(self) -> int:
        return 2 * self.n_arms

    def writer(self, episodes: EpisodeRange, rounds: int) -> Writer:
        generated = [self._episode(rng, rounds) for rng in episodes.generators(Purpose.WORLD)]

        def write(tape: Tape, first_round: int, n_rounds: int) -> None:
            tape.step, tape.payout = self.tape_step, LISTED
            for part, array in enumerate((tape.rounds, tape.means)):
                array[-1] = 0.0  # for the spare lanes
                for index, episode in enumerate(generated):
                    items = episode[part][first_round : first_round + n_rounds].ravel()
                    array[index // episodes.width, : len(items), index % episodes.width] = items

        return write

    def __repr__(self) -> str:
        return f"CustomBandit({self.n_arms:,} arms, {self.n_features:,} features)"

    def _episode(self, rng: np.random.Generator, rounds: int) -> tuple[np.ndarray, np.ndarray]:
        """The items of a tape's `rounds` and of its `means`."""
        made = self.generate(rng, rounds)
        if not isinstance(made, tuple | list) or len(made) not in (2, 3):
            raise ValueError("generate must return (contexts, means) or (contexts, means, rewards)")
        contexts = _checked("contexts", made[0], (rounds, self.n_features))
        means = _checked("means", made[1], (rounds, self.n_arms))
        if len(made) == 3:
            rewards = _checked("rewards", made[2], means.shape)
        elif means.min() < 0 or means.max() > 1:
            raise ValueError("generate gave means outside 0 to 1; return the rewards too")
        else:
            rewards = rng.random((rounds, 1)) < means
        low, high = self.reward_range
        if rewards.min() < low or rewards.max() > high:
            raise ValueError(f"generate gave rewards outside reward_range, {low:g} to {high:g}")
        return np.column_stack([contexts, np.zeros(rounds), means.max(axis=1)]), np.hstack(
            [means, rewards]
        )


def _checked(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = bounded_array(f"the {name} from generate", values, 2)
    if array.shape != shape:
        raise ValueError(f"the {name} from generate have shape {array.shape}, not {shape}")
    return array
