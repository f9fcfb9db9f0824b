"""A quicker route to the mode for large dense batches: preconditioned L-BFGS with unit steps.

Such batches wait on memory, and each step here is one pass over X. If the columns are little
correlated, that is fewer passes than Newton's method makes. If not, it gives up after a few.
"""

import math
from typing import Any

from fastbandit.kernels.bandits.fit.laplace import (
    evaluate_along_step,
    evaluate_at_mean,
    largest_score_change,
)
from fastbandit.kernels.bandits.fit.newton import (
    Work,
    build_preconditioner,
    negative_gradient,
    precondition,
)
from fastbandit.kernels.bandits.linalg.matrices import TILE
from fastbandit.kernels.bandits.linalg.precision import Normal, times
from fastbandit.kernels.bandits.linalg.vectors import add, copy, dot, fill, scale
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View

_MAX_STEPS = 14
_SLOWEST = 0.7  # it gives up once a step shrinks the gradient by less than this factor


def history_size(n_dims: int) -> int:
    """Each step's record: the step s, the gradient's change y, s·y, and one number of scratch."""
    return _MAX_STEPS * (2 * n_dims + 2)


@routine
def lbfgs_to_mode(X: Any, prior: Normal, work: Work, history: View, tolerance: float) -> bool:
    """Try to reach the mode from the prior's mean, which `work.posterior.mean` must hold.

    If it returns True, that is the mode, `work.posterior.pivots` is a diagonal model's precision,
    and the rows' residuals and curvatures are those at the mode. If False, the mean is a start for
    Newton's method. It overwrites `history`, and all of `work` but the rewards and weights.
    """
    mean, pivots, _ = work.posterior
    step, downhill, height, n = work.step, work.downhill, len(work.scores), len(mean)
    evaluate_at_mean(X, prior, work)
    negative_gradient(X, work, True)
    build_preconditioner(prior, work)
    previous, move, last_rate = math.inf, math.inf, 0.0
    for count in range(_MAX_STEPS):
        _find_step(work, history, count)
        size = math.sqrt(dot(step, downhill))
        if not size < _SLOWEST * previous:
            break
        rate, last_rate, previous = max(size / previous, last_rate), size / previous, size
        # If this step should converge, its pass sums the precision in place of a gradient.
        is_final = count > 1 and max(size, move * rate) * rate <= 0.7 * tolerance
        add(mean, 1.0, step)
        times(prior, step, work.image)
        add(work.prior_gradient, 1.0, work.image)

        record = history[count * (2 * n + 2) :]
        change = record[n : 2 * n]
        copy(record[:n], step)
        copy(change, downhill)
        copy(pivots, prior.pivots)
        fill(downhill, 0.0)
        factors, sums = (work.curvatures, pivots) if is_final else (work.residuals, downhill)
        for start in range(0, height, TILE):
            stop = min(start + TILE, height)
            X.multiply(X, step, start, stop, work.moves)
            evaluate_along_step(work, 1.0, start, stop)
            X.project(X, factors, start, stop, sums, is_final)
        if is_final:
            return True
        move = largest_score_change(work)
        add(work.scores, 1.0, work.moves)
        add(downhill, -1.0, work.prior_gradient)
        add(change, -1.0, downhill)
        record[2 * n] = dot(change, step)
    if count < 3:
        copy(mean, prior.mean)
    return False


@inline
def _find_step(work: Work, history: View, count: int) -> None:
    """work.step ← the quasi-Newton step, from the first `count` records of `history`.

    This is the two-loop recursion (Nocedal, 1980), with the preconditioner scaled to fit the last
    step. It overwrites `work.search`.
    """
    step, remainder, n = work.step, work.search, len(work.step)
    copy(remainder, work.downhill)
    scaling = 1.0
    for index in range(count - 1, -1, -1):
        record = history[index * (2 * n + 2) :]
        if index == count - 1:
            scaling = record[2 * n] / precondition(work, record[n:], step)
        record[2 * n + 1] = dot(remainder, record) / record[2 * n]
        add(remainder, -record[2 * n + 1], record[n:])
    precondition(work, remainder, step)
    scale(step, scaling)
    for index in range(count):
        record = history[index * (2 * n + 2) :]
        add(step, record[2 * n + 1] - dot(step, record[n:]) / record[2 * n], record)
