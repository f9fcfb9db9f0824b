"""Preconditioned BFGS for a diagonal model, with whole steps and one pass over X for each.

Large dense batches wait on memory. If their columns are little correlated, this reaches the mode in
fewer passes than Newton's method. If not, it soon gives up.
"""

import math
from typing import Any

from fastbandit.kernels.bandits.fit.laplace import largest_move, probe, start_at_mean
from fastbandit.kernels.bandits.fit.newton import Work, find_downhill, precondition, use_moments
from fastbandit.kernels.bandits.linalg.matrices import TILE
from fastbandit.kernels.bandits.linalg.precision import Normal, times
from fastbandit.kernels.bandits.linalg.vectors import add, copy, dot, fill, scale
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View

_MAX_STEPS = 14
_SLOWEST = 0.7  # the share of the gradient that a useful step may leave


def history_size(n_dims: int) -> int:
    """For each step: the step, the gradient's change, their product, and a spare number."""
    return _MAX_STEPS * (2 * n_dims + 2)


@routine
def lbfgs_to_mode(X: Any, prior: Normal, work: Work, history: View, tolerance: float) -> bool:
    """Try for the whole posterior, from the prior's mean. A failure leaves a fair start."""
    mean, pivots, _ = work.posterior
    step, downhill, height, n = work.step, work.downhill, len(work.scores), len(mean)
    start_at_mean(X, prior, work)
    find_downhill(X, work, True)
    use_moments(prior, work)
    previous, move, latest = math.inf, math.inf, 0.0
    for count in range(_MAX_STEPS):
        _find_step(work, history, count)
        size = math.sqrt(dot(step, downhill))
        if not size < _SLOWEST * previous:
            break
        rate, latest, previous = max(size / previous, latest), size / previous, size
        last = count > 1 and max(size, move * rate) * rate <= 0.7 * tolerance
        add(mean, 1.0, step)
        times(prior, step, work.image)
        add(work.prior_gradient, 1.0, work.image)

        record = history[count * (2 * n + 2) :]
        change = record[n : 2 * n]
        copy(record[:n], step)
        copy(change, downhill)
        copy(pivots, prior.pivots)
        fill(downhill, 0.0)
        factors, sums = (work.curvatures, pivots) if last else (work.residuals, downhill)
        for start in range(0, height, TILE):
            stop = min(start + TILE, height)
            X.multiply(X, step, start, stop, work.moves)
            probe(work, 1.0, start, stop)
            X.project(X, factors, start, stop, sums, last)
        if last:
            return True
        move = largest_move(work)
        add(work.scores, 1.0, work.moves)
        add(downhill, -1.0, work.prior_gradient)
        add(change, -1.0, downhill)
        record[2 * n] = dot(change, step)
    if count < 3:
        copy(mean, prior.mean)
    return False


@inline
def _find_step(work: Work, history: View, count: int) -> None:
    """Nocedal's two loops, with the preconditioner scaled to fit the last step."""
    step, left, n = work.step, work.search, len(work.step)
    copy(left, work.downhill)
    stretch = 1.0
    for index in range(count - 1, -1, -1):
        record = history[index * (2 * n + 2) :]
        if index == count - 1:
            stretch = record[2 * n] / precondition(work, record[n:], step)
        record[2 * n + 1] = dot(left, record) / record[2 * n]
        add(left, -record[2 * n + 1], record[n:])
    precondition(work, left, step)
    scale(step, stretch)
    for index in range(count):
        record = history[index * (2 * n + 2) :]
        add(step, record[2 * n + 1] - dot(step, record[n:]) / record[2 * n], record)
