"""An arm without context.

Its state is its rewards' sum and their number n; then their mean, 1/n and 1/√n, which are kept so
that only the arm played costs a division or a root.
"""

import numpy as np

from fastbandit.kernels.bandits.layout import DISCOUNT, RULE_SETTINGS
from fastbandit.kernels.bandits.models.base import Form, Model
from fastbandit.kernels.bandits.traits import having
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Mask, Value, View, is_single, like, maximum, sqrt, where

NAMES = "sum", "pulls", "mean", "variance", "deviation"
SUM, PULLS, MEAN, VARIANCE, DEVIATION, FIELDS = range(6)
NO_PULLS = 1e-30


def state_of(mean: float, pulls: float) -> np.ndarray:
    variance = 1 / max(pulls, NO_PULLS)
    return np.array([mean * pulls, pulls, mean, variance, variance**0.5])


def moments(arms: np.ndarray, n_dims: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean reward as one weight, and 1/√pulls, from states in the last axis."""
    return arms[..., MEAN : MEAN + 1], arms[..., DEVIATION : DEVIATION + 1]


FORM = Form(
    size=lambda n_dims: FIELDS,
    prior=lambda n_dims, lambda_: state_of(0.0, 0.0),
    moments=moments,
    is_sound=lambda arms, n_dims: bool((arms[..., [PULLS, VARIANCE, DEVIATION]] >= 0).all()),
    parts=lambda n_dims: dict.fromkeys(NAMES, 1),
)


@inline
def predict(arm: View, x: View, memo: View) -> tuple[Value, Value]:
    """The mean reward, 0 at first, and 1/pulls."""
    return like(x, arm[MEAN]), like(x, arm[VARIANCE])


@inline
def predict_deviation(arm: View, x: View, memo: View) -> tuple[Value, Value]:
    """The mean reward and 1/√pulls, for a rule that would only take the root."""
    return like(x, arm[MEAN]), like(x, arm[DEVIATION])


@inline
def beyond_rewards(mean: Value) -> Value:
    """A score that puts an arm ahead of any reward."""
    return like(mean, 1e30 if is_single(mean) else 1e200)


@inline
def untried(variance: Value) -> Mask:
    """Given 1/pulls or its root."""
    return variance > 0.5 * NO_PULLS**-0.5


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
    _store(arm, arm[SUM] + reward, arm[PULLS] + pulls)


@inline
def forget(arm: View, n_dims: int, memo: View, settings: View) -> None:
    _store(arm, arm[SUM] * settings[DISCOUNT], arm[PULLS] * settings[DISCOUNT])


@inline
def _store(arm: View, rewards: Value, pulls: Value) -> None:
    arm[SUM], arm[PULLS] = rewards, pulls
    pulls = maximum(pulls, NO_PULLS)
    variance = 1.0 / pulls
    arm[MEAN], arm[VARIANCE], arm[DEVIATION] = rewards / pulls, variance, sqrt(variance)


MODEL = Model(predict, evidence, absorb, forget)
