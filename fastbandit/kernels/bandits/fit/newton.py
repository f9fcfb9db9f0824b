"""A fit's memory, and two ways to find Newton's step: by factors, or by conjugate gradients.

The step s solves H·s = −g, for the loss's gradient g and its Hessian H = Q + Σ curvature·xxᵀ.
`conjugate_gradients` and `newton_step` take the same arguments:

X, prior, work  the rows, the prior, and the memory with residuals and curvatures at the mean
renew           whether to compute H's factors or preconditioner anew, or reuse the last
passes_left     how many more passes over X conjugate gradients may make
forcing, floor  they stop once the system's residual is `forcing` times its first size, or `floor`

Both overwrite `work.downhill` with −g, `work.step` with s and `work.moves` with X·s. They use
`work.posterior`, except its mean, as scratch. They return the relative size of the system's
residual and the number of passes made, which are both 0 for a solve by factors.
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

_FEW_ROWS = 16  # up to which the prior alone is the preconditioner


class Work(NamedTuple):
    """Views of a fit's memory. Vectors over the rows are padded to a multiple of WIDTH.

    The caller fills `rewards` and `weights`, with zeros in the padding, and `posterior.mean` with
    the starting point w. The result comes in `posterior`.
    """

    # One number for each row
    rewards: View
    weights: View
    scores: View  # x·w
    moves: View  # x·step
    residuals: View  # weight·(reward − p), with p = σ(score)
    curvatures: View  # weight·p·(1 − p)
    products: View  # scratch
    # One number for each weight
    prior_gradient: View  # Q·(w − m)
    downhill: View  # minus the loss's gradient
    step: View  # the change of w that is being tried
    image: View  # scratch for a matrix times a vector
    search: View  # the direction of conjugate gradients
    centre: View  # this and `spread` are the preconditioner; see `build_preconditioner`
    spread: View
    posterior: Normal


@inline
def work_size(n_rows: int, n_dims: int, factored: bool) -> int:
    """How many numbers `open_work` needs. With `factored`, the posterior has room for R."""
    return 7 * (padded(n_rows) + n_dims) + normal_size(n_dims, factored)


@inline
def open_work(memory: View, n_rows: int, n_dims: int, factored: bool) -> Work:
    """Lay `Work` over `memory`. Called from Python on an array, it gives NumPy views."""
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


def fitted_state(memory: View, n_dims: int, factored: bool) -> View:
    """The numbers of `Work.posterior` as one array, in a `memory` that ends where `Work` does."""
    return memory[-normal_size(n_dims, factored) :]


@routine
def factor_hessian(X: Columns, prior: Normal, curvatures: View, out: Normal, row: View) -> None:
    """Overwrite the factors of `out` with those of Q + Σ curvature·xxᵀ, for the prior's Q.

    `out` has the full form, whatever the prior's. `row` is scratch for n_dims numbers.
    """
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
def negative_gradient(X: Any, work: Work, with_moments: bool) -> None:
    """work.downhill ← Xᵀ·residuals − prior_gradient.

    `with_moments`, the same pass overwrites `work.centre` with Σ curvature·x and `work.spread` with
    Σ curvature·x², for `build_preconditioner`.
    """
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
def build_preconditioner(prior: Normal, work: Work) -> None:
    """Turn the moments of `negative_gradient` into M, the Hessian if columns were uncorrelated.

    M = diag(1/spread) + centre·centreᵀ, which accounts for each column's scale and offset.
    Overwrites `work.centre`, `work.spread` and `work.products`.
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
    """out ← M⁻¹·vector, by the Sherman-Morrison formula. Returns vector·out."""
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
def conjugate_gradients(
    X: Any, prior: Normal, work: Work, renew: bool, passes_left: int, forcing: float, floor: float
) -> tuple[float, int]:
    """Preconditioned conjugate gradients, for a diagonal prior. They never form H.

    They also overwrite `work.residuals`, `products`, `search` and `image`.
    """
    step, search, image = work.step, work.search, work.image
    curvatures, products, remainder = work.curvatures, work.products, work.posterior.pivots
    n_dims, height = len(step), len(curvatures)
    # Preconditioned by the prior alone, they need about a pass per row, however ill the columns.
    n_curved = 0
    for row in range(height):
        n_curved += curvatures[row] > 1e-100
    prior_alone = n_curved <= _FEW_ROWS
    passes_left = min(passes_left, 50 + 20 * min(n_curved, n_dims))
    negative_gradient(X, work, renew and not prior_alone)
    if prior_alone:
        fill(work.centre, 0.0)
        fill(work.spread, 0.0)
    if renew or prior_alone:
        build_preconditioner(prior, work)
    copy(remainder, work.downhill)
    fill(step, 0.0)
    fill(search, 0.0)
    fill(work.moves, 0.0)
    first = size = 1.0
    passes = 0
    while True:
        previous, size = size, precondition(work, remainder, image)
        if passes == 0:
            first = size
        # Near the mode the loss is almost quadratic, and a closer solution saves a gradient.
        share = forcing * forcing * (1.0 if renew else min(first, 1.0))
        enough = size <= share * first or size <= floor * floor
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
        add(remainder, -length, image)
        add(work.moves, length, products)
        passes += 1


@inline
def newton_step(
    X: Columns,
    prior: Normal,
    work: Work,
    renew: bool,
    passes_left: int,
    forcing: float,
    floor: float,
) -> tuple[float, int]:
    """Conjugate gradients while passes are left, and a solve by factors after that."""
    if passes_left > 0:
        return conjugate_gradients(X, prior, work, renew, passes_left, forcing, floor)
    negative_gradient(X, work, False)
    if renew:
        factor_hessian(X, prior, work.curvatures, work.posterior, work.image)
    copy(work.step, work.downhill)
    solve(work.posterior, work.step)
    X.multiply(X, work.step, 0, X.height, work.moves)
    return 0.0, 0
