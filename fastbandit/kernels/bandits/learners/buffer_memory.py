"""A buffer's state as NumPy sees it: its sizes, and the named arrays that a file holds.

A file holds the buffer's rows, oldest first. It also holds a cache: where the ring had turned to,
and the state of the shortcuts. With the cache a policy goes on bit for bit. Without it, or with one
of another version, each arm is refitted when it next changes.
"""

import numpy as np

from fastbandit.kernels.bandits.fit import laplace
from fastbandit.kernels.bandits.layout import arm_of, reward_of, row_size, set_outcome
from fastbandit.kernels.bandits.learners import cubic, quadratic
from fastbandit.kernels.bandits.learners.base import Arrays, Memory, Problem
from fastbandit.kernels.bandits.learners.ring import (
    COUNT,
    FIELDS,
    FILLED,
    NEWEST,
    NEXT,
    REMOVED,
    SHORTCUT,
    are_indices,
    ring_size,
    slots_of,
)
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import View

_CACHE_VERSION = 1  # raise it with any change to the state of `cubic` or `quadratic`


def _sizes(problem: Problem) -> tuple[int, int]:
    size, n_dims = problem.buffer_size, problem.n_dims
    if n_dims > laplace.NARROW:
        return quadratic.shared_size(size, n_dims), FIELDS
    return ring_size(size, n_dims), cubic.expansion_size(n_dims) + FIELDS


def _save(problem: Problem, shared: np.ndarray, tails: np.ndarray) -> Arrays:
    size, n_dims = problem.buffer_size, problem.n_dims
    places = np.arange(shared[NEXT] - shared[FILLED], shared[NEXT], dtype=np.intp) % size
    rows = slots_of(shared, size, n_dims)[places]
    return {
        "features": rows[:, :n_dims],
        "arms": arm_of(rows.T, n_dims),
        "rewards": reward_of(rows.T, n_dims),
        "cache_version": np.array(_CACHE_VERSION),
        "cache_next_slot": np.array(shared[NEXT]),
        "cache_of_all": shared[ring_size(size, n_dims) :].copy(),
        "cache_of_arms": tails.copy(),
    }


def _restore(problem: Problem, shared: np.ndarray, tails: np.ndarray, arrays: Arrays) -> None:
    size, n_dims, owners = problem.buffer_size, problem.n_dims, arrays["arms"]
    n_rows, fields, rest = len(owners), tails[:, -FIELDS:], shared[ring_size(size, n_dims) :]
    shapes = [arrays[name].shape for name in ("features", "arms", "rewards")]
    sound = n_rows <= size and shapes == [(n_rows, n_dims), (n_rows,), (n_rows,)]
    shared[NEXT], shared[FILLED] = n_rows % size, n_rows
    if np.array_equal(arrays.get("cache_version", 0), _CACHE_VERSION):
        rest[:], tails[:] = arrays["cache_of_all"], arrays["cache_of_arms"]
        shared[NEXT] = arrays["cache_next_slot"] if n_rows == size else n_rows
        if n_dims > laplace.NARROW:
            sound &= quadratic.is_safe(shared, fields[:, SHORTCUT], size, n_dims)
    if not (
        sound and are_indices(shared[NEXT], 0, size) and are_indices(owners, REMOVED, len(tails))
    ):
        raise ValueError("its buffer is inconsistent")

    slots, places = (
        slots_of(shared, size, n_dims),
        (np.arange(-n_rows, 0) + int(shared[NEXT])) % size,
    )
    rows = np.zeros((n_rows, slots.shape[1]))
    rows[:, :n_dims] = arrays["features"]
    set_outcome(rows.T, n_dims, owners, arrays["rewards"])
    # Link each row to its arm's row before. The link of an arm's oldest row is never followed.
    order = owners.argsort(kind="stable")
    order = order[owners[order] != REMOVED]
    rows[order[1:], row_size(n_dims)] = places[order[:-1]]
    slots[places] = rows
    counts = np.bincount(owners[order].astype(np.intp), minlength=len(tails))
    fields[:, COUNT], fields[:, NEWEST] = counts, 0.0
    fields[counts > 0, NEWEST] = places[order[counts.cumsum()[counts > 0] - 1]]


def _remove_arm(problem: Problem, shared: np.ndarray, tails: np.ndarray, index: int) -> None:
    """The arm's rows go on ageing, but teach no arm."""
    size, n_dims = problem.buffer_size, problem.n_dims
    owners = arm_of(slots_of(shared, size, n_dims)[: int(shared[FILLED])].T, n_dims)
    owners[owners == index] = REMOVED
    owners[owners > index] -= 1
    drop_shortcut(shared, tails[index, -FIELDS:].copy(), size, n_dims)


@inline
def drop_shortcut(shared: View, fields: View, size: int, n_dims: int) -> None:
    if n_dims > laplace.NARROW and fields[SHORTCUT]:
        quadratic.give_back(shared, size, n_dims, int(fields[SHORTCUT]))
    fields[SHORTCUT] = 0.0


MEMORY = Memory(_sizes, _save, _restore, _remove_arm)
