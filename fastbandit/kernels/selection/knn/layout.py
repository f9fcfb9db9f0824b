"""The arrays that k-NN's kernels share. *Stride* is the padded number of rows in a split."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbandit.kernels.selection.knn.changes import LANES
from fastbandit.kernels.selection.knn.distances import QUERIES, WORD
from fastbandit.kernels.selection.knn.keys import DEPTH

MOST_CHANGES = 16  # columns by which subsets may differ from a base that they share
# What a query yields: the commonest class, the neighbours' mean target, or all their targets.
VOTE, MEAN, LIST = range(3)


class Tables(NamedTuple):
    """Some splits, each with its training rows first, then its test rows, then padding."""

    single: np.ndarray  # splits × columns × stride: float32, centred and scaled
    exact: np.ndarray  # splits × stride × columns
    targets: np.ndarray  # splits × stride
    peaks: np.ndarray  # splits × columns: the largest magnitude in `single`
    caps: np.ndarray  # columns: the most that each adds to a float32 distance
    n_trains: np.ndarray
    offsets: np.ndarray  # where each split's test rows start, when all lie end to end


class Plan(NamedTuple):
    """A batch of subsets, as `plan_changes` describes it."""

    base: np.ndarray
    members: np.ndarray
    sizes: np.ndarray
    changes: np.ndarray


class Settings(NamedTuple):
    k: int
    n_numeric: int  # the columns before this one hold numbers, and the others categories
    n_layers: int
    n_seeds: int
    output: int  # VOTE, MEAN or LIST
    exact_below: float  # keys below this, over the number of positions, have no rounding error


class Scratch(NamedTuple):
    """One thread's working space."""

    layers: np.ndarray  # the changed columns, side by side
    bases: np.ndarray  # the base's distances for each query, and then the rows' norms
    distances: np.ndarray  # the lanes' distances, and then their reaches
    nearest: np.ndarray  # the neighbours' targets, and then their exact distances
    keys: np.ndarray  # the least keys
    rows: np.ndarray  # the rows still in question
    seeds: np.ndarray  # the rows that first bound each query's neighbours
    starts: np.ndarray  # where removed columns start
    words: np.ndarray  # a bit for each row

    @classmethod
    def sized(
        cls, stride: int, n_changes: int, k: int, n_seeds: int, floats: Callable[[int], np.ndarray]
    ) -> "Scratch":
        """`floats(n)` gives n float32 zeros that start on a cache line."""
        return cls(
            floats(n_changes * stride),
            floats((QUERIES + 1) * stride),
            floats((stride + 1 + 4 * MOST_CHANGES) * LANES),
            np.empty(2 * k * LANES),
            np.empty((k + DEPTH) * LANES, dtype=np.uint32),
            np.empty(stride, dtype=np.uint32),
            np.empty(QUERIES * n_seeds, dtype=np.uint32),
            np.empty((MOST_CHANGES + 1) * LANES, dtype=np.int64),
            np.empty(2 * (stride // WORD + 1), dtype=np.int64),
        )
