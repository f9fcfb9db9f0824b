"""Learn a batch of feedback as one Laplace update for each arm."""

from collections.abc import Callable

from fastbandit.kernels.bandits.fit import laplace
from fastbandit.kernels.bandits.layout import DISCOUNT, LAMBDA, RULE_SETTINGS, Agent
from fastbandit.kernels.bandits.linalg.precision import (
    normal_size,
    open_normal,
    read_arm,
    write_arm,
)
from fastbandit.kernels.bandits.linalg.vectors import copy, fill
from fastbandit.kernels.bandits.step import Model, rescale_arms, scale_rows
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View

_TOLERANCE = 1e-6
_LEAST_KEPT = 1e-40  # as good as 0, and a model may divide by it


def extra_sizes(
    n_arms: int, n_dims: int, full: bool, buffer_size: int | None, n_rows: int
) -> tuple[int, int, int]:
    """The sizes of the shared block, of each arm's block past its posterior, and of scratch."""
    fitting = normal_size(n_dims, full) + laplace.batch_size(n_rows, n_dims, full)
    return 0, 0, 2 * n_arms + n_rows + max(fitting, RULE_SETTINGS)


def cost(n_arms: int, n_dims: int, full: bool, buffer_size: int | None, n_rows: int) -> float:
    """A rough count of operations for each row received."""
    n_fits = min(n_arms, n_rows)
    return (n_arms + n_fits * laplace.update_cost(n_rows / n_fits, n_dims, full)) / n_rows


@inline
def forget_rounds(forget: Callable, agent: Agent, n_rounds: int, settings: View) -> None:
    """Discount every arm by so many rounds at once. `settings` is scratch."""
    if agent.settings[DISCOUNT] < 1.0:
        settings[LAMBDA] = agent.settings[LAMBDA]
        settings[DISCOUNT] = max(laplace.weight_at(agent.settings[DISCOUNT], n_rounds), _LEAST_KEPT)
        for arm in range(agent.n_arms):
            forget(agent.arms[arm * agent.arm_size :], len(agent.x), agent.memos, settings)


@inline
def learn_jointly(model: Model, agent: Agent, rows: View, n_rows: int, predicted: bool) -> None:
    """With a discount γ, old evidence counts γ^n_rows and row i counts γ^(n_rows − 1 − i)."""
    scale_rows(rescale_arms, model, agent, rows, n_rows)
    n_arms, n_dims, discount = agent.n_arms, len(agent.x), agent.settings[DISCOUNT]
    counts, newest = agent.scratch[:n_arms], agent.scratch[n_arms : 2 * n_arms]
    earlier, memory = agent.scratch[2 * n_arms :], agent.scratch[2 * n_arms + n_rows :]
    forget_rounds(model.forget, agent, n_rows, memory)

    # Chain each arm's rows, from the newest back.
    fill(agent.scratch[: 2 * n_arms], 0.0)
    for index in range(n_rows):
        arm = int(rows[index * (n_dims + 2) + n_dims])
        earlier[index], newest[arm] = newest[arm], index
        counts[arm] += 1.0

    for arm in range(n_arms):
        state, count, index = agent.arms[arm * agent.arm_size :], int(counts[arm]), int(newest[arm])
        if count == 1:
            # One row's mode is a root in one dimension. A weight acts as a wider prior.
            row, weight = (
                rows[index * (n_dims + 2) :],
                laplace.weight_at(discount, n_rows - 1 - index),
            )
            mean, variance = model.predict(state, row[:n_dims], agent.memos)
            reward = row[n_dims + 1]
            slope, curvature = model.evidence(mean, variance * weight, reward, agent.settings)
            model.absorb(state, row[:n_dims], agent.memos, slope * weight, curvature * weight)
        elif count > 1:
            full = agent.memo_size > 0
            batch = rows[: n_rows * (n_dims + 2)]
            _fit_arm(state, n_dims, full, batch, earlier, index, count, discount, memory)


@routine
def _fit_arm(
    arm: View,
    n_dims: int,
    full: bool,
    rows: View,
    earlier: View,
    index: int,
    count: int,
    discount: float,
    memory: View,
) -> None:
    last = len(rows) // (n_dims + 2) - 1
    prior = open_normal(memory, n_dims, full)
    read_arm(prior, arm)
    X, work = laplace.open_batch(memory[normal_size(n_dims, full) :], count, n_dims, full)
    for place in range(count):
        row = rows[index * (n_dims + 2) :]
        laplace.put_row(
            X, work, place, row, row[n_dims + 1], laplace.weight_at(discount, last - index)
        )
        index = int(earlier[index])
    copy(work.posterior.mean, prior.mean)
    passes = laplace.patience(count, n_dims, full)
    if laplace.update(X, prior, work, _TOLERANCE, passes) != laplace.NOT_FINITE:
        write_arm(work.posterior, arm, full)
