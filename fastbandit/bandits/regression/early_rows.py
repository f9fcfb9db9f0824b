"""Keeps a model's first rows, and fits them again as one batch whenever they have grown by half.

A Laplace update replaces its rows by a quadratic about the weights of that moment. Early weights
are far from the final ones, so those quadratics mislead for long: with rare clicks, the predicted
rate can stay at twice the observed one. Later rows move the weights little, and need not be kept.
"""

import array
from typing import Any

import numpy as np

from fastbandit.bandits.limits import bounded_array
from fastbandit.bandits.regression.posterior import Posterior
from fastbandit.bandits.regression.solver import Matrix
from fastbandit.bandits.sparse_rows import SparseRows

MAX_NUMBERS = 2**22  # 32 MB
_ONE_DEVIATION = 0.5  # the loss, one posterior deviation from its minimum


class EarlyRows:
    """Every row that a posterior has learnt since its prior, in the layout of the first batch."""

    def __init__(self, sparse: bool) -> None:
        self._sparse, self._n_fitted = sparse, 0
        # Unlike NumPy's arrays, these grow by a row at a time without being copied.
        self._values, self._weights = array.array("d"), array.array("d")
        self._columns, self._lengths = array.array("q"), array.array("q")
        self._rewards = array.array("b")

    def learn(self, posterior: Posterior, X: Matrix, rewards: np.ndarray, weights: Any) -> bool:
        """Update `posterior`, or raise and change nothing. Says whether there is room for more."""
        n_rows = len(self._rewards) + len(rewards)
        entries = 2 * _n_entries(X) if self._sparse else X.shape[0] * X.shape[1]
        has_room = len(self._values) + len(self._columns) + entries + 2 * n_rows <= MAX_NUMBERS
        is_due = n_rows >= 1.5 * self._n_fitted or not has_room
        if self._n_fitted and is_due and entries <= MAX_NUMBERS:  # no huge batch is copied
            self._refit(posterior, X, rewards, weights)
            self._n_fitted = n_rows
        else:
            posterior.learn(X, rewards, weights)
            self._n_fitted = self._n_fitted or n_rows
        if has_room:
            self._append(X, rewards, weights)
        return has_room

    def swap_classes(self) -> None:
        self._rewards = array.array("b", [1 - reward for reward in self._rewards])

    def _refit(self, posterior: Posterior, X: Matrix, rewards: np.ndarray, weights: Any) -> None:
        """Update as usual, and replace the result if it has strayed from one fit of all rows."""
        if isinstance(X, np.ndarray):
            bounded_array("X", X, 2)  # so that an error counts rows within this batch
        all_rewards = np.append(np.array(self._rewards, bool), rewards)
        all_weights = np.append(self._weights, np.broadcast_to(weights, len(rewards)))
        part, rows, kept = posterior.narrowed(self._stacked(X))
        exact = part.prior()
        exact.learn(rows, all_rewards, all_weights)
        posterior.learn(X, rewards, weights)

        def loss(w: np.ndarray) -> float:
            scores = rows @ w[: exact.n_features] + w[exact.n_features :].sum()
            misses = np.logaddexp(0.0, np.where(all_rewards, -scores, scores))
            return all_weights @ misses + 0.5 * exact.lambda_ * w @ w

        streamed = posterior.mean if kept is None else posterior.mean[kept]
        if loss(streamed) > loss(exact.mean) + _ONE_DEVIATION:
            posterior.assign(exact, kept)

    def _append(self, X: Matrix, rewards: np.ndarray, weights: Any) -> None:
        X = self._in_layout(X)
        if isinstance(X, SparseRows):
            self._columns.frombytes(X.columns.tobytes())
            self._lengths.frombytes(np.diff(X.starts).tobytes())
        self._values.frombytes((X.values if isinstance(X, SparseRows) else X).tobytes())
        self._rewards.frombytes(rewards.tobytes())
        self._weights.frombytes(np.full(len(rewards), weights).tobytes())

    def _stacked(self, X: Matrix) -> Matrix:
        X, values = self._in_layout(X), np.array(self._values)
        if isinstance(X, np.ndarray):
            return np.vstack([values.reshape(-1, X.shape[1]), X])
        starts = np.concatenate([[0], np.cumsum(self._lengths), len(values) + X.starts[1:]])
        columns = np.append(np.array(self._columns), X.columns)
        return SparseRows(starts, columns, np.append(values, X.values), X.n_features)

    def _in_layout(self, X: Matrix) -> Matrix:
        if isinstance(X, np.ndarray):
            return SparseRows.of_dense(X) if self._sparse else X
        return X if self._sparse else X.csr().toarray()


def _n_entries(X: Matrix) -> int:
    return int(np.count_nonzero(X)) if isinstance(X, np.ndarray) else len(X.values)
