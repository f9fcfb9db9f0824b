"""The counting model with the rewards' scale, for UCB1.

While all rewards lie from 0 to 1 the scale is 1, as in the textbook. Otherwise it is the deviation
that `noise` learns. Either way the field DEVIATION holds scale/√pulls.
"""

import math

import numpy as np

from fastbandit.kernels.bandits.layout import DISCOUNT, Agent
from fastbandit.kernels.bandits.models import counts, noise
from fastbandit.kernels.bandits.models.base import Model
from fastbandit.kernels.bandits.models.counts import DEVIATION, MEAN, PULLS, SUM, VARIANCE
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, any_lane, like, maximum, sqrt, where

FORM = noise.added_to(counts.FORM)._replace(moments=counts.moments)


def newcomer(arms: np.ndarray, state: np.ndarray | None) -> np.ndarray:
    """A new arm's `state`, or the prior, with the range of rewards that the other `arms` know."""
    state = FORM.prior(0, 1.0) if state is None else state
    fields, known = state[counts.FIELDS :], arms[0, counts.FIELDS :]
    fields[: noise.SQUARES], fields[noise.SQUARES] = known[: noise.SQUARES], 0.0
    _refresh(state)
    return state


@inline
def predict(arm: View, x: View, memo: View) -> tuple[Value, Value]:
    """The mean reward and scale/√pulls, which is infinite for an untried arm."""
    return like(x, arm[MEAN]), like(
        x, where(counts.untried(arm[VARIANCE]), math.inf, arm[DEVIATION])
    )


@inline
def _absorb(arm: View, x: View, memo: View, reward: Value, pulls: Value) -> None:
    fields, before = noise.fields_of(arm), arm[MEAN]
    counts.store_mean(arm, arm[SUM] + reward, arm[PULLS] + pulls)
    # Welford's form of residual²/(1 + v).
    fields[noise.SQUARES] += maximum((reward - before) * (reward - arm[MEAN]) * pulls, 0.0)
    _refresh(arm)


@inline
def _forget(arm: View, n_dims: int, memo: View, settings: View) -> None:
    counts.store_mean(arm, arm[SUM] * settings[DISCOUNT], arm[PULLS] * settings[DISCOUNT])
    noise.fade(arm, settings[DISCOUNT])
    _refresh(arm)


@inline
def _refresh(arm: View) -> None:
    fields, variance = noise.fields_of(arm), arm[VARIANCE]
    beyond = (fields[noise.LOWEST] < 0.0) | (fields[noise.HIGHEST] > 1.0)
    if any_lane(beyond):
        fields[noise.COUNT] = arm[PULLS]
        noise.refresh(arm)
        variance = variance * where(beyond, fields[noise.NOISE], 1.0)
    arm[DEVIATION] = sqrt(variance)


@inline
def _note_reward(agent: Agent, reward: Value, clock: float) -> None:
    noise.note_range(_refresh, agent, reward, clock)


MODEL = Model(predict, counts.evidence, _absorb, _forget, _note_reward)
