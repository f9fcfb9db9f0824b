"""Two ways to find Newton's step: by factors of the Hessian, or by conjugate gradients.

Both are called as (X, prior, work, fresh, passes_left, forcing, wanted). They set `work.downhill`,
solve for `work.step`, and leave its change of each score in `work.moves`. They give the share of
the gradient left unsolved, which may be up to `forcing` or of size `wanted`, and their passes over
X. Unless `fresh`, they reuse what they learnt of the Hessian last time.
"""

from typing import Any, NamedTuple

from fastbandit.kernels.bandits.linalg.matrices import TILE, Columns, add_gram
from fastbandit.kernels.bandits.linalg.precision import (
    Normal,
    add_row,
    factorise,
    normal_size,
    open_normal,
    solve,
    write_precision,
)
from fastbandit.kernels.bandits.linalg.vectors import add, copy, dot, fill, padded
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, fma, sqrt

_FEW_ROWS = 16


class Work(NamedTuple):
    """A fit's memory. The caller fills `rewards` and `weights`, with zeros after the last row."""

    rewards: View
    weights: View
    scores: View
    moves: View
    residuals: View  # weight·(reward − p)
    curvatures: View  # weight·p·(1 − p)
    products: View
    prior_gradient: View
    downhill: View
    step: View
    image: View
    search: View
    centre: View
    spread: View
    posterior: Normal


@inline
def work_size(n_rows: int, n_dims: int, factored: bool) -> int:
    return 7 * (padded(n_rows) + n_dims) + normal_size(n_dims, factored)


@inline
def open_work(memory: View, n_rows: int, n_dims: int, factored: bool) -> Work:
    n, d = padded(n_rows), n_dims
    rest = memory[7 * n :]
    return Work(
        memory[:n],
        memory[n : 2 * n],
        memory[2 * n : 3 * n],
        memory[3 * n : 4 * n],
        memory[4 * n : 5 * n],
        memory[5 * n : 6 * n],
        memory[6 * n : 7 * n],
        rest[:d],
        rest[d : 2 * d],
        rest[2 * d : 3 * d],
        rest[3 * d : 4 * d],
        rest[4 * d : 5 * d],
        rest[5 * d : 6 * d],
        rest[6 * d : 7 * d],
        open_normal(rest[7 * d :], d, factored),
    )


@routine
def factor_hessian(X: Columns, prior: Normal, curvatures: View, out: Normal, row: View) -> None:
    """Give `out` the prior's precision plus Σ curvature·xxᵀ. `row` is scratch."""
    n_dims = len(row)
    if 2 * X.n_rows > n_dims:
        write_precision(prior, out.upper)
        add_gram(X, curvatures, n_dims, out.upper)
        if factorise(out):
            return
    # Rotations are quicker for few rows, and stay exact on columns that are almost parallel.
    copy(out.pivots, prior.pivots)
    if len(prior.upper):
        copy(out.upper, prior.upper)
    else:
        fill(out.upper, 0.0)
    for index in range(X.n_rows):
        for j in range(n_dims):
            row[j] = X.values[j * X.height + index]
        add_row(out, row, curvatures[index])


@routine
def find_downhill(X: Any, work: Work, with_moments: bool) -> None:
    """Set `work.downhill` to minus the gradient. The same pass can sum up what `iterate` needs."""
    height = len(work.scores)
    for j in range(len(work.prior_gradient)):
        work.downhill[j] = -work.prior_gradient[j]
        if with_moments:
            work.centre[j] = work.spread[j] = 0.0
    for start in range(0, height, TILE):
        stop = min(start + TILE, height)
        X.project(X, work.residuals, start, stop, work.downhill, False)
        if with_moments:
            X.project(X, work.curvatures, start, stop, work.centre, False)
            X.project(X, work.curvatures, start, stop, work.spread, True)


@inline
def use_moments(prior: Normal, work: Work) -> None:
    """Turn the sums of `find_downhill` into the Hessian that uncorrelated columns would have.

    It is diag(1/spread) + centre·centreᵀ, and undoes the columns' scales and offsets.
    """
    centre, spread = work.centre, work.spread
    fill(work.products, 1.0)
    unit = 1.0 / sqrt(dot(work.curvatures, work.products) + 1e-300)
    least = 1e-12 * len(centre)  # any less, and `precondition` is lost to cancellation
    for j in range(len(centre)):
        centre[j] = offset = centre[j] * unit
        spread[j] = 1.0 / (prior.pivots[j] + max(spread[j] - offset * offset, least * spread[j]))


@inline
def precondition(work: Work, vector: View, out: View) -> float:
    """Solve by the matrix of `use_moments`. Gives vector·out."""
    centre, spread = work.centre, work.spread
    along, norm = 0.0, 1.0
    for j in range(len(centre)):
        scaled = centre[j] * spread[j]
        along, norm = fma(scaled, vector[j], along), fma(scaled, centre[j], norm)
    along /= norm
    size = along * along
    for j in range(len(centre)):
        across = fma(centre[j], -along, vector[j])
        out[j] = across * spread[j]
        size = fma(out[j], across, size)
    return size


@routine
def iterate(
    X: Any, prior: Normal, work: Work, fresh: bool, passes_left: int, forcing: float, wanted: float
) -> tuple[float, int]:
    """Conjugate gradients, for a diagonal prior. They need no n_dims × n_dims matrix."""
    step, search, image = work.step, work.search, work.image
    curvatures, products, left = work.curvatures, work.products, work.posterior.pivots
    n_dims, height = len(step), len(curvatures)
    # Preconditioned by the prior alone, they need about a pass per row, however ill the columns.
    n_curved = 0
    for row in range(height):
        n_curved += curvatures[row] > 1e-100
    prior_alone = n_curved <= _FEW_ROWS
    passes_left = min(passes_left, 50 + 20 * min(n_curved, n_dims))
    find_downhill(X, work, fresh and not prior_alone)
    if prior_alone:
        fill(work.centre, 0.0)
        fill(work.spread, 0.0)
    if fresh or prior_alone:
        use_moments(prior, work)
    copy(left, work.downhill)
    fill(step, 0.0)
    fill(search, 0.0)
    fill(work.moves, 0.0)
    first = size = 1.0
    passes = 0
    while True:
        previous, size = size, precondition(work, left, image)
        if passes == 0:
            first = size
        # Near the mode the loss is almost quadratic, and a closer solution saves a gradient.
        share = forcing * forcing * (1.0 if fresh else min(first, 1.0))
        enough = size <= share * first or size <= wanted * wanted
        if not size > 0.0 or (passes > 0 and enough) or passes >= passes_left:
            return sqrt(size / first), passes
        for j in range(n_dims):
            search[j] = fma(search[j], size / previous, image[j])
            image[j] = prior.pivots[j] * search[j]
        prior_curvature = dot(search, image)
        for start in range(0, height, TILE):
            stop = min(start + TILE, height)
            X.multiply(X, search, start, stop, products)
            for row in range(start, stop):
                work.residuals[row] = curvatures[row] * products[row]
            X.project(X, work.residuals, start, stop, image, False)
        length = size / (prior_curvature + dot(work.residuals, products))
        add(step, length, search)
        add(left, -length, image)
        add(work.moves, length, products)
        passes += 1


@inline
def iterate_or_factor(
    X: Columns,
    prior: Normal,
    work: Work,
    fresh: bool,
    passes_left: int,
    forcing: float,
    wanted: float,
) -> tuple[float, int]:
    """Conjugate gradients while passes are left, and factors after that."""
    if passes_left > 0:
        return iterate(X, prior, work, fresh, passes_left, forcing, wanted)
    find_downhill(X, work, False)
    if fresh:
        factor_hessian(X, prior, work.curvatures, work.posterior, work.image)
    copy(work.step, work.downhill)
    solve(work.posterior, work.step)
    X.multiply(X, work.step, 0, X.height, work.moves)
    return 0.0, 0
