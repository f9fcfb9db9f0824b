"""Worlds write the tape that policies play; `play` describes its layout."""

import functools
from collections.abc import Callable

import numpy as np

from fastbandit.kernels.jit import inline, specialised
from fastbandit.kernels.lanes import (
    Value,
    View,
    any_lane,
    fma,
    gather,
    gather_four,
    lanes_of,
    like,
    maximum,
    where,
)
from fastbandit.kernels.maths import sigmoids
from fastbandit.kernels.random import below, fill_uniform, normal, uniform

UNIFORM, NORMAL, DRAWN_ROWS, CYCLED_ROWS = range(4)
LOGISTIC, BERNOULLI, GAUSSIAN = range(3)


@functools.cache
def linear_world(width: int, block: int) -> Callable:
    """The kernel for worlds in which each arm's score is linear in the context."""

    def write(
        start: int,
        stop: int,
        tape: np.ndarray,
        all_means: np.ndarray,
        words: np.ndarray,
        first_round: int,
        n_rounds: int,
        weights: np.ndarray,
        source: int,
        table: np.ndarray,
        payout: int,
        noise: float,
        quadrature: np.ndarray,
    ) -> None:
        """`weights` has each arm's slopes then its intercept. `table` has a column a feature.

        A LOGISTIC mean averages σ(score + offset) over the (offset, weight) rows of `quadrature`.
        With no features the means never change, and are written once.
        """
        n_rows, n_features = table.shape
        for episode in range(start, stop, width):
            x = lanes_of(tape, episode, width, block)
            means = lanes_of(all_means, episode, width, block)
            all_weights = lanes_of(weights, episode, width, block)
            n_arms = len(all_weights) // (n_features + 1)
            stream = (lanes_of(words, episode, width, block), like(x, 0.0))
            best = like(x, 0.0)
            for turn in range(n_rounds):
                if source == UNIFORM:
                    fill_uniform(stream, x[:n_features], -0.5)
                elif source == NORMAL:
                    for j in range(n_features):
                        x[j] = normal(stream, True)
                elif source == DRAWN_ROWS:
                    _copy_rows(table, below(stream, n_rows, True), x)
                else:
                    for j in range(n_features):
                        x[j] = table[(first_round + turn) % n_rows, j]
                if n_features or turn == 0:
                    _write_scores(all_weights, x[:n_features], means[:n_arms])
                    if payout == LOGISTIC:
                        _scores_to_chances(means[:n_arms], quadrature)
                    best = _highest(means[:n_arms])
                    means = means[n_arms:]
                # Only one arm's reward is ever seen, so all can share one draw.
                if payout == GAUSSIAN:
                    x[n_features] = normal(stream, True) * noise
                else:
                    x[n_features] = uniform(stream, True)
                x[n_features + 1] = best
                x = x[n_features + 2 :]

    return specialised(write, width, block)


@functools.cache
def dataset_world(width: int, block: int) -> Callable:
    """The kernel for worlds that deal rows of a data set."""

    def write(
        start: int,
        stop: int,
        tape: np.ndarray,
        all_means: np.ndarray,
        words: np.ndarray,
        first_round: int,
        n_rounds: int,
        contexts: np.ndarray,
        outcomes: np.ndarray,
        labelled: bool,
        n_arms: int,
        replace: bool,
    ) -> None:
        """`outcomes` has the index of the paying arm if `labelled`, or else each arm's reward."""
        n_rows, n_features = contexts.shape
        for episode in range(start, stop, width):
            x = lanes_of(tape, episode, width, block)
            means = lanes_of(all_means, episode, width, block)
            key = lanes_of(words, episode, width, block)
            for turn in range(n_rounds):
                if replace:
                    row = like(key, below((key, 0.0), n_rows, True))
                else:
                    row = _shuffled(key, first_round + turn, n_rows)
                _copy_rows(contexts, row, x)
                label = gather(outcomes, row, 0)
                for arm in range(n_arms):
                    if labelled:
                        means[arm] = like(x, label == like(x, arm))
                    else:
                        means[arm] = gather(outcomes, row, arm)
                x[n_features], x[n_features + 1] = 0.0, _highest(means[:n_arms])
                x, means = x[n_features + 2 :], means[n_arms:]

    return specialised(write, width, block)


@inline
def _copy_rows(table: np.ndarray, rows: Value, x: View) -> None:
    n_features = table.shape[1]
    for j in range(0, n_features - 3, 4):
        x[j], x[j + 1], x[j + 2], x[j + 3] = gather_four(table, rows, j)
    for j in range(n_features & ~3, n_features):
        x[j] = gather(table, rows, j)


@inline
def _write_scores(weights: View, x: View, scores: View) -> None:
    """Arms go two at a time, so that neither sum waits on its own last step."""
    n_features = len(x)
    for arm in range(0, len(scores), 2):
        other = min(arm + 1, len(scores) - 1)
        left, right = weights[arm * (n_features + 1) :], weights[other * (n_features + 1) :]
        first, second = left[n_features], right[n_features]
        for j in range(n_features):
            first, second = fma(left[j], x[j], first), fma(right[j], x[j], second)
        scores[arm], scores[other] = first, second


@inline
def _scores_to_chances(scores: View, quadrature: np.ndarray) -> None:
    if len(quadrature) == 1:
        for arm in range(len(scores)):
            scores[arm] = sigmoids(scores[arm])[0]
        return
    for arm in range(len(scores)):
        chance = like(scores, 0.0)
        for node in range(len(quadrature)):
            success, _ = sigmoids(scores[arm] + quadrature[node, 0])
            chance = fma(success, quadrature[node, 1], chance)
        scores[arm] = chance


@inline
def _highest(means: View) -> Value:
    best = means[0]
    for arm in range(1, len(means)):
        best = maximum(best, means[arm])
    return best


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


@functools.cache
def weight_drawer(width: int, block: int) -> Callable:
    """The kernel that gives each episode of a linear world its own weights."""

    def draw(
        start: int,
        stop: int,
        weights: np.ndarray,
        words: np.ndarray,
        centres: np.ndarray,
        deviations: np.ndarray,
    ) -> None:
        for episode in range(start, stop, width):
            own = lanes_of(weights, episode, width, block)
            stream = (lanes_of(words, episode, width, block), 0.0)
            for item in range(len(own)):
                own[item] = centres[item] + deviations[item] * normal(stream, True)

    return specialised(draw, width, block)
