"""The steps of any policy, given its model and its rule. Studies and live calls share them."""

from collections.abc import Callable
from typing import NamedTuple

from fastbandit.kernels.bandits import scaling
from fastbandit.kernels.bandits.choice import Rule, pick
from fastbandit.kernels.bandits.layout import DISCOUNT, RULE_SETTINGS, Agent
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, any_lane, like, where
from fastbandit.kernels.random import Stream


class Model(NamedTuple):
    """What is known of one arm, whose state is the view `arm`.

    predict(arm, x, memo) -> mean, variance
        Of the arm's score. It may leave notes for `absorb` in `memo`.
    evidence(mean, variance, reward, settings) -> slope, curvature
        Two numbers that sum up a reward. It runs once a round, not once an arm.
    absorb(arm, x, memo, slope, curvature)
        Learns them. Both are 0 in lanes that played another arm, which must stay as they are.
    forget(arm, n_dims, memo, settings)
        Discounts the evidence by one round.
    """

    predict: Callable
    evidence: Callable
    absorb: Callable
    forget: Callable


@inline
def survey(model: Model, agent: Agent, context: View) -> None:
    """Predict every arm's score into `agent.means` and `agent.variances`."""
    scaling.apply(agent.scales, context, agent.n_features, agent.x)
    for arm in range(agent.n_arms):
        state, memo = agent.arms[arm * agent.arm_size :], agent.memos[arm * agent.memo_size :]
        agent.means[arm], agent.variances[arm] = model.predict(state, agent.x, memo)


@inline
def choose(rule: Rule, agent: Agent, n_arms: int, clock: float, stream: Stream) -> Value:
    """Choose among the first `n_arms` predictions."""
    settings, scores = agent.settings[RULE_SETTINGS:], agent.scores[:n_arms]
    level = rule.level(clock, settings)
    for arm in range(n_arms):
        scores[arm] = rule.score(agent.means[arm], agent.variances[arm], level, settings, stream)
    return pick(rule, scores, level, settings, stream)


@inline
def learn(
    model: Model, agent: Agent, context: View, played: Value, reward: Value, surveyed: bool
) -> None:
    """Learn one reward. `surveyed` says that the last step was a survey of this context."""
    x = agent.x
    if scaling.observe(agent.scales, context, len(x) > agent.n_features):
        surveyed = False
    if agent.settings[DISCOUNT] < 1.0:
        surveyed = False
        for arm in range(agent.n_arms):
            model.forget(agent.arms[arm * agent.arm_size :], len(x), agent.memos, agent.settings)
    if not surveyed:
        scaling.apply(agent.scales, context, agent.n_features, x)

    mean = variance = like(x, 0.0)
    for arm in range(agent.n_arms):
        mine = played == like(x, arm)
        if not surveyed and any_lane(mine):
            state, memo = agent.arms[arm * agent.arm_size :], agent.memos[arm * agent.memo_size :]
            agent.means[arm], agent.variances[arm] = model.predict(state, x, memo)
        mean = where(mine, agent.means[arm], mean)
        variance = where(mine, agent.variances[arm], variance)
    slope, curvature = model.evidence(mean, variance, reward, agent.settings)
    for arm in range(agent.n_arms):
        mine = played == like(x, arm)
        if any_lane(mine):
            state, memo = agent.arms[arm * agent.arm_size :], agent.memos[arm * agent.memo_size :]
            model.absorb(state, x, memo, where(mine, slope, 0.0), where(mine, curvature, 0.0))


# A batch of feedback is a run of rows, each as long as `agent.x` and then the arm and the reward.
# A model's ways to learn one are called as (model, agent, rows, n_rows, surveyed).


@inline
def learn_in_turn(model: Model, agent: Agent, rows: View, n_rows: int, surveyed: bool) -> None:
    """Learn a batch one row after another."""
    n_dims = len(agent.x)
    for index in range(n_rows):
        row = rows[index * (n_dims + 2) :]
        learn(model, agent, row, row[n_dims], row[n_dims + 1], surveyed)


@inline
def scale_rows(agent: Agent, rows: View, n_rows: int) -> None:
    """Learn the scales from a batch's contexts, then overwrite these with a model's features."""
    n_dims = len(agent.x)
    for index in range(n_rows):
        scaling.observe(agent.scales, rows[index * (n_dims + 2) :], n_dims > agent.n_features)
    for index in range(n_rows):
        row = rows[index * (n_dims + 2) :]
        scaling.apply(agent.scales, row, agent.n_features, row[:n_dims])
