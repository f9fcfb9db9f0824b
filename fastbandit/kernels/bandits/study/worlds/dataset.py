"""A world that shows rows of a data set."""

import functools
from collections.abc import Callable

import numpy as np

from fastbandit.kernels.bandits.study import tape
from fastbandit.kernels.jit import inline, specialised
from fastbandit.kernels.lanes import Value, View, any_lane, gather, lanes_of, like, where
from fastbandit.kernels.random import below


@functools.cache
def writer(width: int, block: int) -> Callable:
    """The kernel that writes the tape."""

    def write(
        start: int,
        stop: int,
        rounds: np.ndarray,
        all_means: np.ndarray,
        words: np.ndarray,
        first_round: int,
        n_rounds: int,
        contexts: np.ndarray,
        outcomes: np.ndarray,
        has_classes: bool,
        n_arms: int,
        replace: bool,
    ) -> None:
        """Overwrite `rounds` and `all_means`.

        `contexts` is rows × features. `outcomes` is rows × arms of rewards, or if `has_classes`
        one column with the index of the arm that pays 1. `words` is a random stream if rows are
        drawn with replacement, and otherwise the fixed key of the episode's permutation.
        """
        n_rows, n_features = contexts.shape
        for episode in range(start, stop, width):
            x = lanes_of(rounds, episode, width, block)
            means = lanes_of(all_means, episode, width, block)
            key = lanes_of(words, episode, width, block)
            for turn in range(n_rounds):
                if replace:
                    row = like(key, below((key, 0.0), n_rows, True))
                else:
                    row = _shuffled(key, first_round + turn, n_rows)
                tape.copy_rows(contexts, row, x)
                label = gather(outcomes, row, 0)
                for arm in range(n_arms):
                    if has_classes:
                        means[arm] = like(x, label == like(x, arm))
                    else:
                        means[arm] = gather(outcomes, row, arm)
                x = tape.end_round(x, n_features, 0.0, tape.highest(means[:n_arms]))
                means = means[n_arms:]

    return specialised(write, width, block)


@inline
def _shuffled(key: View, position: int, n_rows: int) -> Value:
    """The row at `position` in each lane's own permutation, which takes no memory.

    A Feistel network permutes a power of four; a result past the end goes through it again.
    """
    half = 3  # smaller networks are visibly uneven
    while 1 << 2 * half < n_rows:
        half += 1
    low_bits = (1 << half) - 1
    row = like(key, position)
    outside = row == row
    while any_lane(outside):
        left, right = row >> half, row & low_bits
        for step in range(8):
            mixed = (right + key[step & 3] + (step << 24)) * 0x2C1B3C6D
            mixed = (mixed ^ (mixed >> 15)) * 0x297A2D39
            left, right = right, left ^ (mixed >> (32 - half))
        row = where(outside, (left << half) | right, row)
        outside = row >= n_rows
    return row
