"""An arm without context.

Its state is its rewards' sum and their number n; then their mean, 1/n and 1/√n, which are kept so
that only the arm played costs a division or a root.
"""

import numpy as np

from fastbandit.kernels.bandits.layout import DISCOUNT, RULE_SETTINGS
from fastbandit.kernels.bandits.traits import having
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Mask, Value, View, like, maximum, sqrt, where

_NO_PULLS = 1e-30


def size(n_dims: int) -> int:
    return 5


def prior(n_dims: int, precision: float) -> np.ndarray:
    return np.array([0.0, 0.0, 0.0, 1 / _NO_PULLS, _NO_PULLS**-0.5])


def is_sound(arms: np.ndarray, n_dims: int) -> bool:
    return bool((arms[..., [1, 3, 4]] >= 0).all())


def moments(arms: np.ndarray, n_dims: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean reward as one weight, and 1/√pulls, from states in the last axis."""
    return arms[..., 2:3], arms[..., 4:]


@inline
def predict(arm: View, x: View, memo: View) -> tuple[Value, Value]:
    """The mean reward, 0 at first, and 1/pulls."""
    return like(x, arm[2]), like(x, arm[3])


@inline
def predict_deviation(arm: View, x: View, memo: View) -> tuple[Value, Value]:
    """The mean reward and 1/√pulls, for a rule that would only take the root."""
    return like(x, arm[2]), like(x, arm[4])


@inline
def untried(variance: Value) -> Mask:
    """Given 1/pulls or its root."""
    return variance > 0.5 * _NO_PULLS**-0.5


@having(reads_mean=False, reads_variance=False)
@inline
def evidence(mean: Value, variance: Value, reward: Value, settings: View) -> tuple[Value, Value]:
    return reward, like(reward, 1.0)


@inline
def early_evidence(
    mean: Value, variance: Value, reward: Value, settings: View
) -> tuple[Value, Value]:
    """Count only an arm's first pulls, as many as the rule's first setting."""
    early = short_of(variance, settings[RULE_SETTINGS])
    return where(early, reward, 0.0), like(reward, early)


@inline
def short_of(variance: Value, pulls: float) -> Mask:
    """Whether an arm has had fewer than so many pulls."""
    return variance * (pulls - 0.5) > 1.0


@inline
def absorb(arm: View, x: View, memo: View, reward: Value, pulls: Value) -> None:
    _store(arm, arm[0] + reward, arm[1] + pulls)


@inline
def forget(arm: View, n_dims: int, memo: View, settings: View) -> None:
    _store(arm, arm[0] * settings[DISCOUNT], arm[1] * settings[DISCOUNT])


@inline
def _store(arm: View, rewards: Value, pulls: Value) -> None:
    arm[0], arm[1] = rewards, pulls
    pulls = maximum(pulls, _NO_PULLS)
    variance = 1.0 / pulls
    arm[2], arm[3], arm[4] = rewards / pulls, variance, sqrt(variance)
