"""An arm without context. Its state is the sum of its rewards, and their number."""

import numpy as np

from fastbandit.kernels.bandits.layout import DISCOUNT, RULE_SETTINGS
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Mask, Value, View, like, maximum, where

_NO_PULLS = 1e-30


def size(n_dims: int) -> int:
    return 2


def prior(n_dims: int, precision: float) -> np.ndarray:
    return np.zeros(2)


def moments(arms: np.ndarray, n_dims: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean reward as one weight, and 1/√pulls, from states in the last axis."""
    pulls = np.maximum(arms[..., 1:], _NO_PULLS)
    return arms[..., :1] / pulls, pulls**-0.5


@inline
def predict(arm: View, x: View, memo: View) -> tuple[Value, Value]:
    """The mean reward, 0 at first, and 1/pulls."""
    pulls = maximum(arm[1], _NO_PULLS)
    return like(x, arm[0] / pulls), like(x, 1.0 / pulls)


@inline
def untried(variance: Value) -> Mask:
    return variance > 0.5 / _NO_PULLS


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
    arm[0] += reward
    arm[1] += pulls


@inline
def forget(arm: View, n_dims: int, memo: View, settings: View) -> None:
    arm[0] *= settings[DISCOUNT]
    arm[1] *= settings[DISCOUNT]
