"""Worlds in which an arm's score is linear in the context."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from fastbandit.bandits.devices.episodes import EpisodeRange, Purpose
from fastbandit.bandits.limits import MAX_ARMS, MAX_FEATURES, MAX_MAGNITUDE, bounded_array
from fastbandit.bandits.worlds.base import Environment, Table, Writer, beyond_single
from fastbandit.bandits.worlds.tape import Tape
from fastbandit.checks import one_of, real_number, whole_number
from fastbandit.kernels.bandits.study import play, worlds
from fastbandit.memory import require_memory

_SOURCES = {"uniform": worlds.UNIFORM, "normal": worlds.NORMAL, "sine": worlds.CYCLED_ROWS}
_SINE_PERIOD = 100
_CHUNK = 2**15  # scores × nodes held at once


class ScoredWorld(Environment):
    """Arm k's score is intercepts[k] + weights[k]·x. A subclass says how scores pay."""

    payout: ClassVar[int]
    max_noise: ClassVar[float] = MAX_MAGNITUDE
    compiled = True

    def __init__(
        self,
        weights: Any,
        intercepts: Any,
        noise: float,
        contexts: Any,
        weight_scale: float,
        seed: int | None,
    ) -> None:
        self.weights = bounded_array("weights (arms × features)", weights, 2).copy()
        self.n_arms = whole_number("the number of arms", len(self.weights), 1, MAX_ARMS)
        self.n_features = self.weights.shape[1]
        intercepts = bounded_array("intercepts", intercepts, 0, 1)
        if intercepts.shape not in ((), (self.n_arms,)):
            raise ValueError(f"there are {len(intercepts)} intercepts for {self.n_arms} arms")
        self.intercepts = np.full(self.n_arms, intercepts)
        self.noise = real_number("noise", noise, 0, self.max_noise)
        self.weight_scale = real_number("weight_scale", weight_scale, 0, MAX_MAGNITUDE)
        self._source, self._table = _context_source(contexts, self.n_features)
        self.contexts = contexts if isinstance(contexts, str) else self._table.values
        self.needs_double = self._beyond_single()
        self.seed = None if seed is None else whole_number("seed", seed, 0)
        self._generator = np.random.default_rng(self.seed)
        self._own_weights = self._generator.normal(self.weights, self.weight_scale)
        self.weights.flags.writeable = self.intercepts.flags.writeable = False
        self._fix()

    def expected(self, x: Any) -> np.ndarray:
        """Each arm's mean reward for one context, or for each row of several."""
        x = np.atleast_1d(bounded_array("x", x, 0, 1, 2))
        if x.shape[-1] != self.n_features:
            raise ValueError(f"x has {x.shape[-1]} features, and the world {self.n_features}")
        scores = x @ self._own_weights.T + self.intercepts
        if self.payout != worlds.LOGISTIC:
            return scores
        offsets, shares = self._quadrature().T
        flat, step = scores.reshape(-1), max(_CHUNK // len(offsets), 1)
        for part in (flat[start : start + step] for start in range(0, len(flat), step)):
            part[:] = (1 / (1 + np.exp(np.minimum(-part[:, None] - offsets, 700.0)))) @ shares
        return flat.reshape(scores.shape)

    def draw(self, k: int, x: Any = ()) -> tuple[float, float, float]:
        """Play arm `k` once: its reward, its regret, and its mean reward given the context `x`."""
        k = whole_number("the arm", k, 0, self.n_arms - 1)
        if np.ndim(x) > 1:
            raise ValueError(f"draw takes one context, got shape {np.shape(x)}")
        means = self.expected(x)
        if self.payout == worlds.GAUSSIAN:
            reward = self._generator.normal(means[k], self.noise)
        else:
            reward = self._generator.random() < means[k]
        return float(reward), float(means.max() - means[k]), float(means[k])

    def state_size(self, rounds: int) -> int:
        return self.n_arms * (self.n_features + 1)

    @property
    def tape_step(self) -> int:
        return self.n_arms if self.n_features else 0

    @property
    def cost(self) -> float:
        return super().cost + self.state_size(1) + 20 * self.n_arms * len(self._quadrature())

    def writer(self, episodes: EpisodeRange, rounds: int) -> Writer:
        kernel, words = episodes.kernel(worlds.linear_world), episodes.streams(Purpose.WORLD)
        put, centres = episodes.device.put, np.column_stack([self.weights, self.intercepts]).ravel()
        weights = episodes.repeated(centres)
        if self.weight_scale:
            deviations = np.tile([self.weight_scale] * self.n_features + [0.0], self.n_arms)
            draw = episodes.kernel(worlds.weight_drawer)
            draw(weights, episodes.streams(Purpose.WEIGHTS), put(centres), put(deviations))
        table = put(self._table.in_precision(episodes.dtype))
        world = (weights, self._source, table, self.payout, self.noise, put(self._quadrature()))

        def write(tape: Tape, first_round: int, n_rounds: int) -> None:
            tape.step = self.tape_step
            tape.payout = play.WITH_NOISE if self.payout == worlds.GAUSSIAN else play.BY_CHANCE
            kernel(tape.rounds, tape.means, words, first_round, n_rounds, *world)

        return write

    def __repr__(self) -> str:
        kind = type(self).__name__ + (".random" if self.weight_scale else "")
        return f"{kind}({self.n_arms:,} arms, {self.n_features:,} features)"

    def _beyond_single(self) -> bool:
        """Whether float32 would blur the contexts, the arms' means or the gaps between those."""
        rows, weights = self._table.values, self.weights
        numbers = (weights, self.intercepts, self.noise, self.weight_scale)
        if beyond_single(rows) or any(np.abs(one).max(initial=0) > 100 for one in numbers):
            return True
        centre = rows.mean(axis=0)
        spread = rows.std(axis=0) + (self._source in (worlds.UNIFORM, worlds.NORMAL))
        scores, reach = self.intercepts + weights @ centre, np.abs(centre) + spread
        drawn = self.weight_scale * reach.sum()
        gap = np.ptp(scores) + np.ptp(weights, axis=0) @ spread + drawn
        size = (np.abs(self.intercepts) + np.abs(weights) @ reach).max() + drawn
        if self.payout == worlds.LOGISTIC:  # chances near ½ have a size, and those near 1 no gaps
            return bool(0 < gap < max(size, 1) / 100 or abs(scores.max()) > 7)
        return bool(0 < gap < size / 100 or 0 < size < 1e-4)

    def _quadrature(self) -> np.ndarray:
        """Offsets and weights that average over the noise in a logistic score.

        The trapezoid rule is good to 10⁻⁷ here at any noise, which Gauss–Hermite is not.
        """
        if self.payout != worlds.LOGISTIC or not self.noise:
            return np.array([[0.0, 1.0]])
        step = min(0.7, 1 / self.noise)
        reach = math.ceil(6 / step)
        nodes = step * np.arange(-reach, reach + 1)
        weights = np.exp(-(nodes**2) / 2)
        return np.column_stack([self.noise * nodes, weights / weights.sum()])


class _ContextualWorld(ScoredWorld):
    @classmethod
    def random(cls, n_arms: int, n_features: int, *, scale: float = 1.0, **options: Any) -> Self:
        """A world whose weights are drawn anew for each episode, from N(0, scale²).

        `draw` and `expected` keep to one set of weights, which depends on the option `seed`.
        """
        n_arms = whole_number("n_arms", n_arms, 1, MAX_ARMS)
        n_features = whole_number("n_features", n_features, 1, MAX_FEATURES)
        require_memory(24 * n_arms * n_features, "this world", "use fewer arms or features")
        scale = real_number("scale", scale, 0, MAX_MAGNITUDE, above=True)
        return cls(np.zeros((n_arms, n_features)), weight_scale=scale, **options)


class ContextualMAB(_ContextualWorld):
    """Given the context x, arm k pays 1 with probability σ(intercepts[k] + weights[k]·x + ε).

    Parameters
    ----------
    weights : arms × features. The default is the two-arm experiment.
    intercepts : one number, or one for each arm.
    noise : the deviation of ε, which is normal and new for each arm and round.
    contexts : "uniform" on (−0.5, 0.5), "normal", "sine", or an array of rows to draw from.
    weight_scale : each episode adds its own normal numbers of this deviation to the weights.
    seed : for `draw`. A study has its own.
    """

    payout = worlds.LOGISTIC
    reward_range = (0.0, 1.0)
    max_noise = 100.0

    def __init__(
        self,
        weights: Any = ((1.6,), (0.4,)),
        *,
        intercepts: Any = 0.0,
        noise: float = 0.0,
        contexts: Any = "uniform",
        weight_scale: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(weights, intercepts, noise, contexts, weight_scale, seed)


class LinearBandit(_ContextualWorld):
    """Given the context x, arm k pays intercepts[k] + weights[k]·x + ε.

    ε is normal with deviation `noise`. The other parameters are those of `ContextualMAB`.
    """

    payout = worlds.GAUSSIAN

    def __init__(
        self,
        weights: Any,
        *,
        intercepts: Any = 0.0,
        noise: float = 1.0,
        contexts: Any = "uniform",
        weight_scale: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(weights, intercepts, noise, contexts, weight_scale, seed)


class _ContextFreeWorld(ScoredWorld):
    def __init__(self, means: Any, noise: float, seed: int | None) -> None:
        means = bounded_array("means", means, 1)
        super().__init__(np.zeros((len(means), 0)), means, noise, "uniform", 0.0, seed)

    @property
    def means(self) -> np.ndarray:
        return self.intercepts


class BernoulliBandit(_ContextFreeWorld):
    """Arm k pays 1 with probability `means[k]`."""

    payout = worlds.BERNOULLI
    reward_range = (0.0, 1.0)

    def __init__(self, means: Any, *, seed: int | None = None) -> None:
        super().__init__(means, 0.0, seed)
        if self.means.min() < 0 or self.means.max() > 1:
            raise ValueError("means must be probabilities, from 0 to 1")


class GaussianBandit(_ContextFreeWorld):
    """Arm k pays a normal number with mean `means[k]` and deviation `noise`."""

    payout = worlds.GAUSSIAN

    def __init__(self, means: Any, noise: float = 1.0, *, seed: int | None = None) -> None:
        super().__init__(means, noise, seed)


def _context_source(contexts: Any, n_features: int) -> tuple[int, Table]:
    if not isinstance(contexts, str):
        rows = bounded_array("contexts", contexts, 2)
        if rows.shape[1] != n_features or not len(rows):
            raise ValueError(f"contexts must be rows of {n_features} features, got {rows.shape}")
        return worlds.DRAWN_ROWS, Table(rows)
    source = _SOURCES[one_of("contexts", contexts, _SOURCES)]
    if source != worlds.CYCLED_ROWS:
        return source, Table(np.zeros((1, n_features)))
    # Feature j runs j + 1 times as fast, so that no two of the first 49 are correlated.
    turns = np.outer(np.arange(_SINE_PERIOD), np.arange(1, n_features + 1)) % _SINE_PERIOD
    return source, Table(0.5 * np.sin(2 * np.pi * turns / _SINE_PERIOD).round(15))
