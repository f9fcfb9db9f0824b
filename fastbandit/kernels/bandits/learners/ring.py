"""The ring of the latest rewards of all arms, and an arm's plain refit from its rows there.

shared  the next slot | slots filled | per slot: features, arm, reward, that arm's slot before | …
arm     the posterior | … | the fields below

What is left out belongs to the shortcut that spares most refits: `cubic` or `quadratic`.
"""

from typing import NamedTuple

import numpy as np

from fastbandit.kernels.bandits.fit import laplace
from fastbandit.kernels.bandits.fit.newton import Work
from fastbandit.kernels.bandits.linalg.matrices import Columns
from fastbandit.kernels.bandits.linalg.precision import Normal, normal_size, open_normal, write_arm
from fastbandit.kernels.bandits.linalg.vectors import copy, dot, fill
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import View

NEXT, FILLED, _HEADER = range(3)
(
    COUNT,
    NEWEST,
    CHANGED,
    SHORTCUT,  # 0 while the arm has none; otherwise the shortcut's own number
    WAIT,  # refits to go until a shortcut is tried again
    FIELDS,
) = range(6)
REMOVED = -1.0
MEAN_ERROR = 0.008  # the most that a shortcut may move a mean, in posterior deviations
_TOLERANCE = 2e-4


class Ring(NamedTuple):
    shared: View
    size: int
    n_dims: int
    full: bool
    lambda_: float
    discount: float
    scratch: View


@inline
def ring_size(n_slots: int, n_dims: int) -> int:
    return _HEADER + n_slots * (n_dims + 3)


def slots_of(shared: np.ndarray, n_slots: int, n_dims: int) -> np.ndarray:
    return shared[_HEADER : ring_size(n_slots, n_dims)].reshape(n_slots, -1)


@inline
def slot_at(ring: Ring, place: int) -> View:
    return ring.shared[ring_size(place, ring.n_dims) :]


@inline
def fields_of(arm: View) -> View:
    return arm[len(arm) - FIELDS :]


@inline
def weight_of(ring: Ring, place: int) -> float:
    age = int(ring.shared[NEXT]) - 1 - place
    return laplace.weight_at(ring.discount, age + ring.size if age < 0 else age)


def refit_size(n_slots: int, n_dims: int, full: bool) -> int:
    """The scratch that a refit takes."""
    return normal_size(n_dims, full) + laplace.batch_size(n_slots, n_dims, full)


@inline
def open_refit(ring: Ring, arm: View) -> tuple[Normal, Columns, Work]:
    """Room in scratch for the prior, rows and work of a refit."""
    memory, count = ring.scratch[normal_size(ring.n_dims, ring.full) :], int(fields_of(arm)[COUNT])
    X, work = laplace.open_batch(memory, max(count, 1), ring.n_dims, ring.full)
    return open_normal(ring.scratch, ring.n_dims, ring.full), X, work


@inline
def refit(ring: Ring, arm: View, prior: Normal, X: Columns, work: Work) -> bool:
    """Fit the prior to the arm's rows. Says whether it is time to try a shortcut from here."""
    fields, n_dims, full = fields_of(arm), ring.n_dims, ring.full
    count, place = int(fields[COUNT]), int(fields[NEWEST])
    fill(ring.scratch[: normal_size(n_dims, full)], 0.0)
    fill(prior.pivots, ring.lambda_)
    if count == 0:
        write_arm(prior, arm, full)
        return False
    for index in range(count):
        slot = slot_at(ring, place)
        laplace.put_row(X, work, index, slot, slot[n_dims + 1], weight_of(ring, place))
        place = int(slot[n_dims + 2])
    copy(work.posterior.mean, arm)
    passes, tolerance = laplace.patience(count, n_dims, full), _TOLERANCE
    # Conjugate gradients can understate their error by a weight's precision over the prior's, along
    # a direction in which the rows are almost alike.
    for j in range(n_dims if passes else 0):
        column = X.values[j * X.height : (j + 1) * X.height]
        most_precision = ring.lambda_ + 0.25 * dot(column, column)
        tolerance = min(tolerance, max(0.01 * ring.lambda_ / most_precision, 1e-9))
    if laplace.update(X, prior, work, tolerance, passes) == laplace.NOT_FINITE:
        return False
    write_arm(work.posterior, arm, full)
    fields[WAIT] = max(fields[WAIT] - 1.0, 0.0)
    return not fields[WAIT]
