"""The steps of any policy, given its model and its rule. Studies and live calls share them."""

from collections.abc import Callable
from typing import NamedTuple

from fastbandit.kernels.bandits.layout import DISCOUNT, RULE_SETTINGS, Agent
from fastbandit.kernels.bandits.models import units
from fastbandit.kernels.bandits.rules.base import Rule, no_standings, pick, ranked
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import (
    Value,
    View,
    any_lane,
    first_index,
    item_at,
    like,
    n_lanes,
    where,
)
from fastbandit.kernels.random import Stream


@inline
def left_as_it_is(arm: View, n_dims: int, j: int, ratio: Value, memo: View, settings: View) -> None:
    pass


@inline
def unobserved(carry: Callable, model: "Model", agent: Agent, context: View) -> bool:
    return False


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
    rescale(arm, n_dims, j, ratio, memo, settings)
        Only if features are scaled: carries the evidence over as feature j shrinks by `ratio`.

    `observe` is filled in if features are scaled. Other policies are spared its compilation.
    """

    predict: Callable
    evidence: Callable
    absorb: Callable
    forget: Callable
    rescale: Callable = left_as_it_is
    observe: Callable = unobserved


# With no more arms than this, nearly every arm is played in some lane.
_FEW_ARMS = 2


@inline
def choose(
    rule: Rule,
    agent: Agent,
    n_arms: int,
    clock: float,
    stream: Stream,
    predict: Callable | None = None,
    keep: bool = True,
) -> Value:
    """Choose among the first `n_arms` predictions, or make them from `agent.x` with `predict`."""
    settings, scores = agent.settings[RULE_SETTINGS:], agent.scores[:n_arms]
    level, standings = rule.level(clock, settings), no_standings(scores)
    for arm in range(n_arms):
        if predict is None:
            mean, variance = agent.means[arm], agent.variances[arm]
        else:
            mean, variance = _predict(predict, agent, arm, keep)
        scores[arm] = score = like(scores, rule.score(mean, variance, level, settings, stream))
        standings = ranked(standings, arm, score)
    return pick(rule, scores, standings, level, settings, stream)


@inline
def learn(
    model: Model, agent: Agent, context: View, played: Value, reward: Value, predicted: bool
) -> None:
    """Learn one reward. `predicted` says that every arm has just been predicted for it."""
    x = agent.x
    if model.observe(rescale_arms, model, agent, context):
        predicted = False
    if agent.settings[DISCOUNT] < 1.0:
        predicted = False
        for arm in range(agent.n_arms):
            model.forget(agent.arms[arm * agent.arm_size :], len(x), agent.memos, agent.settings)
    if not predicted:
        units.apply(agent.scales, context, agent.n_features, x)
        waiting = played == played
        while any_lane(waiting):
            arm = first_index(played, waiting)
            _predict(model.predict, agent, arm, True)
            waiting = waiting & (played != like(x, arm))

    mean = of_arm(agent.means, agent.n_arms, played)
    variance = of_arm(agent.variances, agent.n_arms, played)
    slope, curvature = model.evidence(mean, variance, reward, agent.settings)
    # Visiting each of a few arms in all lanes costs less than mispredicting which were played.
    every_arm = predicted and agent.n_arms <= _FEW_ARMS and n_lanes(x) > 1
    waiting, visited = played == played, 0
    while visited < agent.n_arms if every_arm else any_lane(waiting):
        arm = visited if every_arm else first_index(played, waiting)
        mine = played == like(x, arm)
        state, memo = agent.arms[arm * agent.arm_size :], agent.memos[arm * agent.memo_size :]
        model.absorb(state, x, memo, where(mine, slope, 0.0), where(mine, curvature, 0.0))
        waiting, visited = waiting & ~mine, visited + 1


@inline
def observe(carry: Callable, model: Model, agent: Agent, context: View) -> bool:
    """Learn the scales from a context, and say whether that changed any.

    `carry(model, agent, j, ratio)` is called for a feature that has outgrown its scale.
    """
    changed = False
    for j in range(len(agent.scales) // units.FIELDS):
        scale = agent.scales[units.FIELDS * j :]
        if not units.is_steady(scale, context[j]):
            moved, ratio = units.observe(scale, context[j], len(agent.x) > agent.n_features)
            changed |= moved
            if any_lane(ratio < 1.0):
                carry(model, agent, j, ratio)
    return changed


@inline
def rescale_arms(model: Model, agent: Agent, j: int, ratio: Value) -> None:
    for arm in range(agent.n_arms):
        state = agent.arms[arm * agent.arm_size :]
        model.rescale(state, len(agent.x), j, ratio, agent.memos, agent.settings)


@inline
def of_arm(values: View, n_arms: int, arm: Value) -> Value:
    """Each lane's value for its own arm."""
    if n_arms > 12:
        return item_at(values, arm)
    value = values[0]
    for other in range(1, n_arms):
        value = where(arm == like(arm, other), values[other], value)
    return value


@inline
def _predict(predict: Callable, agent: Agent, arm: int, keep: bool) -> tuple[Value, Value]:
    state, memo = agent.arms[arm * agent.arm_size :], agent.memos[arm * agent.memo_size :]
    mean, variance = predict(state, agent.x, memo)
    if keep:
        agent.means[arm], agent.variances[arm] = mean, variance
    return mean, variance


# A batch of feedback is a run of rows, each as long as `agent.x` and then the arm and the reward.
# A model's ways to learn one are called as (model, agent, rows, n_rows, predicted).


@inline
def learn_in_turn(model: Model, agent: Agent, rows: View, n_rows: int, predicted: bool) -> None:
    """Learn a batch one row after another."""
    n_dims = len(agent.x)
    for index in range(n_rows):
        row = rows[index * (n_dims + 2) :]
        learn(model, agent, row, row[n_dims], row[n_dims + 1], predicted)


@inline
def scale_rows(carry: Callable, model: Model, agent: Agent, rows: View, n_rows: int) -> None:
    """Learn the scales from a batch's contexts, then overwrite these with a model's features."""
    n_dims = len(agent.x)
    for index in range(n_rows):
        model.observe(carry, model, agent, rows[index * (n_dims + 2) :])
    for index in range(n_rows):
        row = rows[index * (n_dims + 2) :]
        units.apply(agent.scales, row, agent.n_features, row[:n_dims])
