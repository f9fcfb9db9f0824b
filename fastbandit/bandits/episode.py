"""One episode of a study, played again in full detail."""

import bisect
import dataclasses
import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.archive import FilePath
from fastbandit.bandits import tasks
from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.design import Design, thinned_rounds
from fastbandit.bandits.player import Player, new_player
from fastbandit.bandits.runner import Stage
from fastbandit.kernels.bandits import scaling
from fastbandit.memory import require_memory

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SNAPSHOTS = 10_000
_SNAPSHOT_NUMBERS = 20_000_000


class Posteriors:
    """Each arm's weights after the `rounds` listed (from 1), in the units of the contexts.

    Arrays are rounds × arms × weights, the intercept last. Long episodes are thinned. A policy
    without context has one weight, the arm's mean reward, with variance 1/pulls.
    """

    def __init__(self, blueprint: Blueprint, rounds: np.ndarray, states: np.ndarray) -> None:
        self.blueprint, self.rounds = blueprint, rounds
        self._arms, n_features = blueprint.arm_states(states), blueprint.n_features
        n_weights = blueprint.form.moments(self._arms[0, :1], blueprint.n_dims)[0].shape[-1]
        # A weight in the contexts' units is `scale` times the model's; the intercept also loses
        # `shift` times each of the model's weights.
        self._scale = np.ones((len(rounds), 1, n_weights))
        self._shift = np.zeros_like(self._scale)
        if blueprint.adaptive:
            centres, factors = scaling.transform(states[:, None, : blueprint.scales_size])
            self._scale[..., :n_features], self._shift[..., :n_features] = (
                factors,
                centres * factors,
            )

    @functools.cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        require_memory(8 * self._arms.nbytes, "the posteriors", "replay a shorter study")
        return self.blueprint.form.moments(self._arms, self.blueprint.n_dims)

    @property
    def _means(self) -> np.ndarray:
        return self._moments[0]

    @property
    def _factors(self) -> np.ndarray:
        return self._moments[1]

    @functools.cached_property
    def mean(self) -> np.ndarray:
        means = self._means * self._scale
        means[..., -1] -= (self._means * self._shift).sum(axis=-1)
        return means

    @functools.cached_property
    def variance(self) -> np.ndarray:
        if self._factors.ndim == 4:
            return np.square(self._root()).sum(axis=-1)
        variances = np.square(self._factors * self._scale)
        variances[..., -1] += np.square(self._factors * self._shift).sum(axis=-1)
        return variances

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """Rounds × arms × weights × weights."""
        root = self._root()
        return root @ root.swapaxes(-1, -2)

    def scores(self, index: int, vectors: np.ndarray, arms: list[int]) -> tuple[np.ndarray, ...]:
        """The mean and variance of weights·vector after `rounds[index]`, as vectors × arms."""
        vectors = vectors * self._scale[index] - vectors[:, -1:] * self._shift[index]
        factors = self._factors[index, arms]
        spread = vectors @ factors if factors.ndim == 3 else vectors * factors[:, None]
        return vectors @ self._means[index, arms].T, np.square(spread).sum(axis=-1).T

    def _root(self) -> np.ndarray:
        n_dims = self._means.shape[-1]
        require_memory(24 * self._means.size * n_dims, "the covariances", "read `variance`")
        factors = self._factors
        if factors.ndim == 3:
            factors = factors[..., None] * np.eye(n_dims)
        root = factors * self._scale[..., None]
        root[..., -1, :] -= (factors * self._shift[..., None]).sum(axis=-2)
        return root

    def __repr__(self) -> str:
        shape = *self._arms.shape[:2], self._scale.shape[-1]
        return "Posteriors({:,} rounds × {:,} arms × {:,} weights)".format(*shape)


@dataclass(frozen=True, repr=False)
class Episode:
    """Arrays have a row for each round."""

    name: str
    index: int
    labels: Sequence[Hashable]  # of the arms
    contexts: np.ndarray
    expected: np.ndarray  # every arm's mean reward
    arms: np.ndarray  # indices into `labels`
    rewards: np.ndarray
    regret: np.ndarray  # of each round alone
    posteriors: Posteriors | None

    @property
    def cumulative_regret(self) -> np.ndarray:
        return self.regret.cumsum()

    def plot(self, ax: "Axes | None" = None, *, rounds: Any = None, arms: Any = None) -> "Axes":
        """Draw the choices and their rewards over time, a row an arm, shaded where it was best.

        `rounds` is a count or (first, last). `arms` lists labels; by default, the most played.
        """
        from fastbandit.bandits.plots.choices import plot_choices

        return plot_choices(self, ax, rounds, arms)

    def plot_posterior(
        self,
        ax: Any = None,
        *,
        after: int | None = None,
        feature: int = 0,
        span: tuple[float, float] | None = None,
        arms: Any = None,
    ) -> np.ndarray:
        """Draw the posterior of a feature's weight, and beside it the predicted reward's band.

        `after` is a round, by default the last. The feature runs over `span`, by default its range.
        `ax` is two axes, or one to split; two are returned.
        """
        from fastbandit.bandits.plots.posterior import plot_posterior

        return plot_posterior(self, ax, after, feature, span, arms)

    def animate(
        self,
        path: FilePath,
        ax: Any = None,
        *,
        rounds: Any = None,
        feature: int = 0,
        span: tuple[float, float] | None = None,
        arms: Any = None,
        frames: int = 40,
        fps: int = 5,
        dpi: float = 80,
    ) -> np.ndarray:
        """Write a GIF of `plot` and `plot_posterior` as learning goes on, with their options.

        `ax` is three axes, or one to split; three are returned, at the last frame.
        """
        from fastbandit.bandits.plots.animation import animate

        return animate(self, path, ax, rounds, feature, span, arms, frames, fps, dpi)

    def __repr__(self) -> str:
        rounds, regret = len(self.arms), self.cumulative_regret[-1]
        return f"Episode({self.index} of {self.name!r}: {rounds:,} rounds, regret {regret:.4g})"


def replay(design: Design, name: str, index: int) -> Episode:
    env, rounds = design.env, design.rounds
    group = tasks.group(dataclasses.replace(design, episodes=1), (name,))
    n_bytes = 8 * rounds * (env.n_features + env.n_arms + 5) + group.n_bytes
    require_memory(n_bytes, "this replay", "replay a shorter study")
    cohort = group.cohort(design, index, 1)
    player = new_player(design, name, cohort)
    # Nothing is known of the beliefs of a user's Python object.
    places = player.blueprint.posterior_places() if isinstance(player, Player) else np.arange(0)
    state_size = len(places)
    most = min(_MOST_SNAPSHOTS, max(_SNAPSHOT_NUMBERS // state_size, 1)) if state_size else 1
    snapshots = thinned_rounds(rounds, most)
    chunk = min(group.chunk, max(2**20 // env.n_arms, 1))
    stage = Stage(design, cohort, chunk)
    contexts, expected = np.empty((rounds, env.n_features)), np.empty((rounds, env.n_arms))
    results = np.empty((rounds, 3))
    states = np.empty((len(snapshots), state_size))

    stops = snapshots.tolist()
    for first, n_rounds in design.spans(0, rounds, group._replace(chunk=chunk).lengths()):
        stage.write(stage.tape, first, n_rounds)
        now, end = first, first + n_rounds
        if isinstance(player, Player):
            for snapshot in range(bisect.bisect(stops, first), bisect.bisect(stops, end)):
                player.play(stage.tape, stage.played, now, stops[snapshot] - now, now - first)
                states[snapshot], now = player.first_state()[places], stops[snapshot]
            player.play(stage.tape, stage.played, now, end - now, now - first)
        else:
            player.play(stage.tape, stage.played, first, n_rounds)
        contexts[first:end], expected[first:end] = stage.tape.read(0, n_rounds)
        results[first:end] = cohort.device.get(stage.played)[0, : 3 * n_rounds, 0].reshape(-1, 3)

    posteriors = None
    if isinstance(player, Player):
        unbuffered = dataclasses.replace(player.blueprint, buffer_size=0)
        posteriors = Posteriors(unbuffered, snapshots, states)
    arms, regret, rewards = results.T
    return Episode(
        name,
        index,
        env.arms,
        contexts,
        expected,
        arms.astype(np.intp),
        rewards,
        regret,
        posteriors,
    )
