"""A wide arm's loss as a quadratic about an anchor, so that rows come and go without a refit.

The gradient and the Hessian's diagonal are exact at the anchor. The Hessian counts each row at a
curvature that is put right only once it is off by the share `slack`. A curvature changes by at most
the factor eˢ when its score moves by s. So while no score has moved further, the true Hessian is
within slack + s of this one, and the mode within that share of the distance moved.

When those bounds run out, one pass over the rows moves the anchor. The more rows there are, the
less one of them moves the others, so the rarer are passes and the fewer rows need putting right.

after the ring  each slot's counted curvature | its link again | blocks, for arms of many rows
"""

from typing import NamedTuple

import numpy as np

from fastbandit.kernels.bandits.fit import laplace
from fastbandit.kernels.bandits.fit.newton import Work, open_work, work_size
from fastbandit.kernels.bandits.layout import reward_of
from fastbandit.kernels.bandits.learners.ring import (
    COUNT,
    MEAN_ERROR,
    NEWEST,
    SHORTCUT,
    WAIT,
    Ring,
    are_indices,
    earlier_slot,
    fields_of,
    open_refit,
    refit,
    ring_size,
    slot_at,
    weight_of,
)
from fastbandit.kernels.bandits.linalg.matrices import add_gram
from fastbandit.kernels.bandits.linalg.precision import (
    Normal,
    factorise,
    normal_size,
    open_normal,
    solve,
    times,
    variance_along,
    write_arm,
)
from fastbandit.kernels.bandits.linalg.vectors import (
    WIDTH,
    add,
    add_squares,
    copy,
    dot,
    fill,
    padded,
    scale,
)
from fastbandit.kernels.bandits.models.logistic import slope_and_curvature
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View, flat, fma, prefetch, sqrt

_ROWS_PER_WEIGHT = 8  # with fewer, each row moves all the others, and a refit is quicker
_PRECISION_ERROR = 0.019  # deviations are then within 0.97%
_MAX_PASSES = 3
_TILE = 64  # rows that are read, or put right, together
_AHEAD = 8  # rows
(
    _USES,  # 1 more than the updates served, or 0 in a free block
    _ROWS_LEFT,  # until a refit renews the fields below
    _LEVERAGE,  # the largest xᵀΣx of any row
    _LONGEST,  # the largest xᵀx, which bounds a move better if some rows are rare
    _INFLATION,  # how many of the form's own deviations make a true one, squared
    _SLACK,
    _PASSED_AT,  # the rows left at the last pass
    _FIELDS,
) = range(8)


class _Block(NamedTuple):
    fields: View
    anchor: Normal  # with the precision at the last refit, by which moves are measured
    sums: View  # the next four
    gradient: View
    diagonal: View
    gross: View  # all that has gone into or out of the Hessian's diagonal, for its rounding
    hessian: View


@inline
def n_blocks(n_slots: int, n_dims: int) -> int:
    return n_slots // (_ROWS_PER_WEIGHT * n_dims) if n_dims <= laplace.WIDE else 0


@inline
def _block_size(n_dims: int) -> int:
    return _FIELDS + n_dims * (2 * n_dims + 5)


@inline
def _block_start(n_slots: int, n_dims: int, number: int) -> int:
    """An arm's field SHORTCUT has its block's number, from 1."""
    return ring_size(n_slots, n_dims) + 2 * n_slots + (number - 1) * _block_size(n_dims)


def shared_size(n_slots: int, n_dims: int) -> int:
    """With the ring."""
    count = n_blocks(n_slots, n_dims)
    return _block_start(n_slots, n_dims, count + 1) if count else ring_size(n_slots, n_dims)


def is_safe(shared: np.ndarray, numbers: np.ndarray, n_slots: int, n_dims: int) -> bool:
    """Whether the links in a state from a file, and its arms' block `numbers`, are in range."""
    links = shared[ring_size(n_slots, n_dims) + n_slots :][:n_slots]
    return are_indices(links, 0, n_slots) and are_indices(numbers, 0, n_blocks(n_slots, n_dims) + 1)


@inline
def give_back(shared: View, n_slots: int, n_dims: int, number: int) -> None:
    shared[_block_start(n_slots, n_dims, number) + _USES] = 0.0


@inline
def _open_block(ring: Ring, number: float) -> _Block:
    n, memory = ring.n_dims, ring.shared[_block_start(ring.size, ring.n_dims, int(number)) :]
    sums = memory[_FIELDS + normal_size(n, True) : _block_size(n)]
    anchor, parts = open_normal(memory[_FIELDS:], n, True), sums[n:]
    return _Block(memory, anchor, sums, sums[:n], parts[:n], parts[n : 2 * n], parts[2 * n :])


@inline
def _counted(ring: Ring) -> View:
    return ring.shared[ring_size(ring.size, ring.n_dims) :]


@inline
def _links(ring: Ring) -> View:
    """Side by side, they can be followed ahead of the rows without waiting on memory."""
    return _counted(ring)[ring.size :]


@inline
def fade(ring: Ring, arm: View, kept: float) -> None:
    scale(_open_block(ring, fields_of(arm)[SHORTCUT]).sums, kept)


@routine
def note(ring: Ring, arm: View, place: int, weight: float) -> None:
    block, n = _open_block(ring, fields_of(arm)[SHORTCUT]), ring.n_dims
    block.fields[_ROWS_LEFT] -= 1.0
    if block.fields[_ROWS_LEFT] < 0.0:
        return
    x = slot_at(ring, place)
    slope, curvature = slope_and_curvature(dot(block.anchor.mean, x), reward_of(x, n))
    add(block.gradient, -weight * slope, x)
    add_squares(block.diagonal, weight * curvature, x)
    if weight >= 0.0:  # a row that a discount has wiped out must still be linked
        _counted(ring)[place], _links(ring)[place] = curvature, fields_of(arm)[NEWEST]
        _note_leverage(block, x, ring.scratch[:n])
        block.fields[_LONGEST] = max(block.fields[_LONGEST], dot(x[:n], x))
    factor = weight * _counted(ring)[place]
    add_squares(block.gross, abs(factor), x)
    for i in range(n):
        add(block.hessian[i * n + i : (i + 1) * n], factor * x[i], x[i:])


@routine
def refresh(ring: Ring, arm: View) -> None:
    fields, n_dims = fields_of(arm), ring.n_dims
    if fields[SHORTCUT]:
        block = _open_block(ring, fields[SHORTCUT])
        if block.fields[_ROWS_LEFT] >= 0.0 and _minimise(ring, arm, block):
            block.fields[_USES] += 1.0
            return
        # Starting a block costs up to n_dims/4 refits. If it saved fewer, do without.
        if block.fields[_USES] <= n_dims // 4:
            fields[WAIT] = 4 * n_dims
        fields[SHORTCUT] = block.fields[_USES] = 0.0
    prior, X, work = open_refit(ring, arm)
    if refit(ring, arm, prior, X, work) and fields[COUNT] >= _ROWS_PER_WEIGHT * n_dims:
        for number in range(1, n_blocks(ring.size, n_dims) + 1):
            if not _open_block(ring, number).fields[_USES]:
                fields[SHORTCUT] = number * _start(ring, arm, _open_block(ring, number))
                return


@inline
def _note_leverage(block: _Block, x: View, spare: View) -> None:
    copy(spare, x)
    block.fields[_LEVERAGE] = max(block.fields[_LEVERAGE], variance_along(block.anchor, spare))


@routine
def _start(ring: Ring, arm: View, block: _Block) -> bool:
    """Anchor a block at the arm's mean. Says whether its Hessian is sound."""
    n, count, fields = ring.n_dims, int(fields_of(arm)[COUNT]), block.fields
    place, spare = int(fields_of(arm)[NEWEST]), ring.scratch[:n]
    fields[_LEVERAGE], fields[_LONGEST], fields[_INFLATION] = 0.0, 0.0, 1.0
    for _ in range(count):
        slot = slot_at(ring, place)
        _counted(ring)[place], _links(ring)[place] = 0.0, earlier_slot(slot, n)
        fields[_LONGEST] = max(fields[_LONGEST], dot(slot[:n], slot))
        place = int(_links(ring)[place])
    fill(block.sums, 0.0)
    copy(block.anchor.mean, arm)
    _pass_over(ring, arm, block)
    if not _factor(block, ring.lambda_, block.anchor):
        return False
    fields[_USES], fields[_ROWS_LEFT] = 1.0, count // 2
    place = int(fields_of(arm)[NEWEST])
    for _ in range(count):
        _note_leverage(block, slot_at(ring, place), spare)
        place = int(_links(ring)[place])
    fields[_PASSED_AT], fields[_SLACK] = fields[_ROWS_LEFT], _slack_for(1.0, ring.full)
    for j in range(0 if ring.full else n):
        fill(spare, 0.0)
        spare[j] = 1.0
        solve(block.anchor, spare)
        # The rows' part of the variance alone, since the prior's is exact. One-hot columns leave
        # whole directions to the prior.
        variance = spare[j] - ring.lambda_ * dot(spare, spare)
        fields[_INFLATION] = max(fields[_INFLATION], variance * (block.diagonal[j] + ring.lambda_))
    return True


@inline
def _slack_for(reach_of_one_row: float, full: bool) -> float:
    """Slack spares work within a pass, but brings the next one sooner.

    That is no loss if every round needs a pass. A diagonal form needs the Hessian less.
    """
    slack = min(0.5 * reach_of_one_row, 0.014) if full else min(2.0 * reach_of_one_row, 0.04)
    return max(slack, 0.003)


@routine
def _pass_over(ring: Ring, arm: View, block: _Block) -> None:
    """Bring the sums to the anchor."""
    n, count, place = ring.n_dims, int(fields_of(arm)[COUNT]), int(fields_of(arm)[NEWEST])
    counted, links, width = _counted(ring), _links(ring), padded(n)
    X, stale = laplace.open_batch(ring.scratch, _TILE, n, False)
    memory = ring.scratch[laplace.batch_size(_TILE, n, False) :]
    # With the weights padded by zeros, whole vectors may be read from a slot.
    work = open_work(memory, _TILE, width, False)
    fill(memory[: work_size(_TILE, width, False)], 0.0)
    copy(work.posterior.mean[:n], block.anchor.mean)
    places, soon, n_stale = work.products, place, 0
    for _ in range(_AHEAD):
        soon = int(links[soon])
    # Under a discount, all the rows from some age on cannot matter.
    least_weight = 1e-6 / (count * max(block.fields[_LONGEST] / ring.lambda_, 1.0))
    left = count
    while left:
        n_rows = min(left, _TILE)
        for row in range(n_rows):
            for j in range(0, width + WIDTH, WIDTH):
                prefetch(slot_at(ring, soon), j)
            slot, places[row] = slot_at(ring, place), place
            work.scores[row], work.rewards[row] = dot(work.posterior.mean, slot), reward_of(slot, n)
            work.weights[row] = weight_of(ring, place)
            place, soon = int(links[place]), int(links[soon])
        _sum_rows(ring, work, n_rows)
        left = left - n_rows if work.weights[n_rows - 1] > least_weight else 0
        for row in range(n_rows):
            at = int(places[row])
            change = work.moves[row] - counted[at]
            if not abs(change) < block.fields[_SLACK] * counted[at]:
                counted[at], change = work.moves[row], change * work.weights[row]
                add_squares(block.gross, abs(change), slot_at(ring, at))
                laplace.put_row(X, stale, n_stale, slot_at(ring, at), 0.0, change)
                n_stale += 1
            if n_stale == _TILE or (n_stale and not left and row + 1 == n_rows):
                for index in range(n_stale, _TILE):
                    laplace.put_row(X, stale, index, slot_at(ring, at), 0.0, 0.0)
                add_gram(X, stale.weights, n, block.hessian)
                n_stale = 0
    copy(block.gradient, work.prior_gradient)
    copy(block.diagonal, work.spread)


@inline
def _sum_rows(ring: Ring, work: Work, n_rows: int) -> None:
    """Add the slots listed in `products` to a gradient and a diagonal.

    These sums borrow `prior_gradient` and `spread`. It leaves their curvatures in `moves`.
    """
    scores, rewards = flat(work.scores, WIDTH), flat(work.rewards, WIDTH)
    for row in range(0, n_rows, WIDTH):
        slope, curvature = slope_and_curvature(scores[row], rewards[row])
        weight, flat(work.moves, WIDTH)[row] = flat(work.weights, WIDTH)[row], curvature
        flat(work.residuals, WIDTH)[row] = -weight * slope
        flat(work.curvatures, WIDTH)[row] = weight * curvature
    gradient, diagonal = flat(work.prior_gradient, WIDTH), flat(work.spread, WIDTH)
    for j in range(0, len(work.prior_gradient), WIDTH):
        first, second = gradient[j], diagonal[j]
        for row in range(n_rows):
            x = flat(slot_at(ring, int(work.products[row])), WIDTH)[j]
            first = fma(x, work.residuals[row], first)
            second = fma(x * x, work.curvatures[row], second)
        gradient[j], diagonal[j] = first, second


@routine
def _factor(block: _Block, lambda_: float, out: Normal) -> bool:
    """Give `out` the precision. Says whether rounding has left it sound."""
    n = len(out.pivots)
    copy(out.upper, block.hessian)
    for j in range(n):
        out.upper[j * n + j] += lambda_
    sound = factorise(out)
    for j in range(n):
        sound &= out.pivots[j] > 1e-10 * block.gross[j]
    return sound


@inline
def _minimise(ring: Ring, arm: View, block: _Block) -> bool:
    """Give the arm the quadratic's posterior, if a few passes bring that within the bounds."""
    n, full, anchor = ring.n_dims, ring.full, block.anchor
    out, rest = open_normal(ring.scratch, n, True), ring.scratch[normal_size(n, True) :]
    uphill, step, image = rest[:n], rest[n : 2 * n], rest[2 * n : 3 * n]
    fields, reach = block.fields, 0.0
    for n_passes in range(_MAX_PASSES + 1):
        if n_passes == 1:
            n_rows = max(fields[_PASSED_AT] - fields[_ROWS_LEFT], 1.0)
            # Gradually, since less slack means more rows to put right at once.
            fields[_SLACK] += 0.1 * (_slack_for(reach / sqrt(n_rows), full) - fields[_SLACK])
            fields[_PASSED_AT] = fields[_ROWS_LEFT]
        if n_passes:
            copy(anchor.mean, out.mean)
            _pass_over(ring, arm, block)
        if not _factor(block, ring.lambda_, out):
            return False
        copy(uphill, block.gradient)
        add(uphill, ring.lambda_, anchor.mean)
        uphill[n - 1] -= ring.lambda_ * ring.prior_intercept
        copy(step, uphill)
        solve(out, step)
        copy(out.mean, anchor.mean)
        add(out.mean, -1.0, step)
        times(anchor, step, image)
        # s, by Cauchy and Schwarz in two metrics
        reach = sqrt(min(fields[_LEVERAGE] * dot(step, image), fields[_LONGEST] * dot(step, step)))
        slack, distance = fields[_SLACK], sqrt(fields[_INFLATION] * dot(step, uphill))
        if reach + slack * full <= _PRECISION_ERROR and (reach + slack) * distance <= MEAN_ERROR:
            for j in range(0 if full else n):
                out.pivots[j] = block.diagonal[j] + ring.lambda_
            write_arm(out, arm, full)
            return True
    return False
