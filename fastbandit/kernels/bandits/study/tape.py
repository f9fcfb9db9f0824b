"""The layout of a tape: all that a world does in a chunk of rounds, and what a policy chose.

Nothing in a world depends on the arms played, so it is written once and every policy reads it.
A tape is three arrays of blocks × items × lanes. Their items are, round after round:

rounds    the context, the random draw that decides the reward, and the best arm's mean reward
means     each arm's mean reward, and after them each arm's reward if the payout is LISTED
choices   the arm played, its regret and its reward

The *stride* is the number of items from one round's means to the next's: 0 if they never change.
"""

from typing import TypeAlias

import numpy as np

from fastbandit.kernels.bandits.step import of_arm
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, gather, gather_four, like, maximum

DRAW, BEST_MEAN = range(2)  # a round's items, counted from the end of its context
ARM, REGRET, REWARD, CHOICE_SIZE = range(4)

# Payouts: a reward is 1 if the draw is below the mean; is the mean plus the draw; or is listed.
BY_CHANCE, WITH_NOISE, LISTED = range(3)

# The number of features, the stride and the payout.
Format: TypeAlias = tuple[int, int, int]


@inline
def round_size(n_features: int) -> int:
    """The number of items that a round takes in `rounds`."""
    return n_features + 2


@inline
def end_round(rounds: View, n_features: int, draw: Value, best_mean: Value) -> View:
    """Complete a round whose context has been written, and give the rounds after it."""
    rounds[n_features + DRAW], rounds[n_features + BEST_MEAN] = draw, best_mean
    return rounds[round_size(n_features) :]


@inline
def skip(
    rounds: View, means: View, choices: View, tape_format: Format, count: int
) -> tuple[View, View, View]:
    """The three views, `count` rounds further on."""
    n_features, stride, _ = tape_format
    later = rounds[count * round_size(n_features) :]
    return later, means[count * stride :], choices[count * CHOICE_SIZE :]


@inline
def pull(
    rounds: View, means: View, choices: View, tape_format: Format, n_arms: int, chosen: Value
) -> Value:
    """Play an arm in the first round of these views: overwrite its choice, and give the reward."""
    n_features, _, payout = tape_format
    arm, draw = like(rounds, chosen), rounds[n_features + DRAW]
    mean = of_arm(means, n_arms, arm)
    if payout == LISTED:
        reward = of_arm(means[n_arms:], n_arms, arm)
    else:
        reward = like(draw, draw < mean) if payout == BY_CHANCE else mean + draw
    choices[ARM], choices[REGRET] = arm, rounds[n_features + BEST_MEAN] - mean
    choices[REWARD] = reward
    return reward


@inline
def copy_rows(table: np.ndarray, rows: Value, context: View) -> None:
    """Overwrite each lane's context with its own row of a rows × features table."""
    n_features = table.shape[1]
    for j in range(0, n_features - 3, 4):
        context[j], context[j + 1], context[j + 2], context[j + 3] = gather_four(table, rows, j)
    for j in range(n_features & ~3, n_features):
        context[j] = gather(table, rows, j)


@inline
def highest(means: View) -> Value:
    best = means[0]
    for arm in range(1, len(means)):
        best = maximum(best, means[arm])
    return best
