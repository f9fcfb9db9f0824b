"""A large batch for the full linear model, as one solve for each arm.

The posterior is the one that its rows give in turn, in a fraction of the time.
"""

import numpy as np

from fastbandit.kernels.bandits.fit import laplace
from fastbandit.kernels.bandits.fit.newton import factor_hessian
from fastbandit.kernels.bandits.layout import DISCOUNT, RULE_SETTINGS
from fastbandit.kernels.bandits.learners.joint import forget_rounds
from fastbandit.kernels.bandits.linalg.precision import (
    normal_size,
    open_normal,
    read_arm,
    solve,
    write_arm,
)
from fastbandit.kernels.bandits.linalg.vectors import add, copy, fill
from fastbandit.kernels.bandits.live.dense import CLOCK, WORK, agent_in, part_of
from fastbandit.kernels.bandits.models import full
from fastbandit.kernels.jit import kernel
from fastbandit.kernels.lanes import flat, prefetch

_AHEAD = 12  # rows; an arm's lie too far apart for the processor to foresee


def scratch_size(n_rows: int, n_dims: int) -> tuple[int, int]:
    """The size of `scratch`, and the `piece`: how many rows to solve at a time."""
    # Within the cache, but worth their factors; columns a power of two apart would collide in it.
    piece = min(max(512, 16 * n_dims) + 8, n_rows)
    return RULE_SETTINGS + normal_size(n_dims, True) + laplace.batch_size(
        piece, n_dims, True
    ), piece


@kernel
def learn_rows(
    memory: np.ndarray,
    scratch: np.ndarray,
    piece: int,
    contexts: np.ndarray,
    rewards: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
) -> None:
    """`order` lists the rows arm by arm, and `counts` says how many each arm has."""
    agent, spare = agent_in(memory, part_of(memory, WORK)), flat(scratch, 1)
    n_rows, n_dims, discount = len(order), len(agent.x), agent.settings[DISCOUNT]
    prior = open_normal(spare[RULE_SETTINGS:], n_dims, True)
    room = spare[RULE_SETTINGS + normal_size(n_dims, True) :]
    forget_rounds(full.forget, agent, n_rows, spare)
    stop = 0
    for index in range(agent.n_arms):
        arm = agent.arms[index * agent.arm_size :]
        start, stop = stop, stop + counts[index]
        if start == stop:
            continue
        read_arm(prior, arm)
        for first in range(start, stop, piece):
            X, work = laplace.open_batch(room, min(piece, stop - first), n_dims, True)
            for place in range(X.n_rows):
                row, soon = order[first + place], order[min(first + place + _AHEAD, n_rows - 1)]
                prefetch(flat(contexts, 1), soon * agent.n_features)
                prefetch(flat(contexts, 1), (soon + 1) * agent.n_features - 1)
                prefetch(flat(rewards, 1), soon)
                for j in range(agent.n_features):
                    X.values[j * X.height + place] = contexts[row, j]
                work.rewards[place] = rewards[row]
                work.weights[place] = laplace.weight_at(discount, n_rows - 1 - row)
            fill(X.values[agent.n_features * X.height :], 1.0)
            X.multiply(X, prior.mean, 0, X.height, work.scores)
            for place in range(X.height):
                miss = work.rewards[place] - work.scores[place]
                work.residuals[place] = work.weights[place] * miss
            fill(work.step, 0.0)
            X.project(X, work.residuals, 0, X.height, work.step, False)
            factor_hessian(X, prior, work.weights, work.posterior, work.image)
            solve(work.posterior, work.step)
            add(prior.mean, 1.0, work.step)
            copy(prior.pivots, work.posterior.pivots)
            copy(prior.upper, work.posterior.upper)
        write_arm(prior, arm, True)
    memory[CLOCK] += n_rows
