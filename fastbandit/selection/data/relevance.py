"""Rank features: by ReliefF and their own F-tests, or by a fitted model's importances."""

import contextlib
import warnings
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.feature_selection import f_classif, f_regression
from sklearn.preprocessing import StandardScaler

from fastbandit.kernels.selection.relief import WIDTH, add_differences, manhattan_distances
from fastbandit.selection.data.columns import as_numbers, take
from fastbandit.selection.data.estimators import fitted, last_step
from fastbandit.selection.data.problem import Problem

_NEIGHBOURS = 10
_MOST_ROWS, _MOST_CELLS = 4000, 20_000_000  # ReliefF samples rows beyond these
_MOST_WORK = 4e9  # queries × rows × columns
_QUERIES_AT_ONCE = 32
_SIGNIFICANCE = 0.05


def rank_features(problem: Problem, random: np.random.Generator) -> tuple[np.ndarray, int]:
    """Return each feature's rank, 0 being best, and how many matter beyond doubt on their own.

    ReliefF sees features that only work together, and an F-test sees weak ones among much noise,
    so a significant feature gets the better of its two ranks. Sparse data gets F-tests alone.
    """
    sparse = scipy.sparse.issparse(problem.X)
    n_rows, n_columns = problem.X.shape
    ranks, significant = np.full(n_columns, n_columns), np.zeros(n_columns, dtype=bool)
    order = problem.order[problem.weights_of(problem.order) > 0]
    for target in problem.y.reshape(n_rows, -1).T:
        y = np.unique(target, return_inverse=True)[1] if problem.classify else target.astype(float)
        size = n_rows if sparse else _MOST_CELLS // n_columns
        rows = order[_sample(y[order], problem.classify, size, random)]
        X, y, numeric = take(problem.X, rows), y[rows], np.ones(n_columns, dtype=bool)
        if not sparse:
            X, numeric = as_numbers(X)
            X = _unit_range(X, numeric)
            weights = relieff(X[:_MOST_ROWS], y[:_MOST_ROWS], problem.classify)
            ranks = np.minimum(ranks, _ranks(weights))
        statistics, p_values = _f_tests(X, y, problem.classify)
        passed = numeric & (p_values < _SIGNIFICANCE / n_columns)
        ranks = np.where(passed | sparse, np.minimum(ranks, _ranks(statistics * numeric)), ranks)
        significant |= passed
    return ranks, int(significant.sum())


def importance_ranks(problem: Problem, random: np.random.Generator) -> np.ndarray:
    """Return each feature's rank by one fit of the estimator, or else by `rank_features`."""
    model, rows = last_step(problem.estimator), np.concatenate(problem.splits[-1])
    if hasattr(type(model), "feature_importances_") or _is_linear(model):
        X, weights = (
            take(problem.X, rows),
            None if problem.weights is None else problem.weights[rows],
        )
        # Whatever goes wrong here, scoring the subsets will meet it too and say so.
        with contextlib.suppress(Exception):
            estimator = fitted(problem.estimator, X, problem.y[rows], weights)
            if len(merits := _importances(estimator, X)) == len(problem.labels):
                return _ranks(merits)
    return rank_features(problem, random)[0]


def _is_linear(model: Any) -> bool:
    in_family = type(model).__module__.startswith(("sklearn.linear_model", "sklearn.svm"))
    return in_family and getattr(model, "kernel", "linear") == "linear"


def _importances(estimator: Any, X: Any) -> np.ndarray:
    """Return none if a pipeline's steps do not leave each feature in its place."""
    model = last_step(estimator)
    if model is not estimator and len(estimator) > 1:
        names = getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        if list(estimator[:-1].get_feature_names_out()) != list(names):
            return np.empty(0)
        X = estimator[:-1].transform(X)
    if not _is_linear(model):
        return np.asarray(model.feature_importances_, dtype=np.float64)
    spreads = StandardScaler(with_mean=False).fit(X).var_
    return (np.atleast_2d(model.coef_) ** 2).sum(axis=0) * spreads


def relieff(X: np.ndarray, y: np.ndarray, classify: bool) -> np.ndarray:
    """Return ReliefF's weights, or RReliefF's for regression.

    Numbers in `X` must lie in [0, 1], categories be whole codes, and classes count from 0.
    On large tables only the first rows serve as queries.
    """
    table = np.zeros((len(X), -(-X.shape[1] // WIDTH) * WIDTH), dtype=np.float32)
    table[:, : X.shape[1]] = X
    queries = np.arange(min(len(X), max(200, int(_MOST_WORK / table.size))))
    classes = [np.flatnonzero(y == c) for c in np.unique(y)] if classify else [np.arange(len(y))]
    found = []
    for first in queries[::_QUERIES_AT_ONCE]:
        block = queries[first : first + _QUERIES_AT_ONCE]
        distances = np.empty((len(block), len(table)), dtype=np.float32)
        manhattan_distances(table, block, distances)
        distances[np.arange(len(block)), block] = np.inf
        found.append(np.hstack([_nearest(distances, rows) for rows in classes]))
    others = np.vstack(found)
    real = others != queries[:, None]  # in a small class, a query is among its own nearest
    weights = (_class_weights if classify else _value_weights)(y, y[queries, None], others, real)
    out = np.zeros(table.shape[1])
    add_differences(table, queries, others, np.ascontiguousarray(weights * real), out)
    return out[: X.shape[1]]


def _nearest(distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    k = min(_NEIGHBOURS, len(rows))
    return rows[np.argpartition(distances[:, rows], k - 1, axis=1)[:, :k]]


def _class_weights(
    y: np.ndarray, own: np.ndarray, others: np.ndarray, real: np.ndarray
) -> np.ndarray:
    counts, theirs = np.bincount(y), y[others]
    hits = -1 / np.clip(counts[own] - 1, 1, _NEIGHBOURS)
    shares = counts[theirs] / np.maximum(len(y) - counts[own], 1)
    misses = shares / np.minimum(counts[theirs], _NEIGHBOURS)
    return np.where(theirs == own, hits, misses) / len(own)


def _value_weights(
    y: np.ndarray, own: np.ndarray, others: np.ndarray, real: np.ndarray
) -> np.ndarray:
    unlike = np.abs(y[others] - own) / (np.ptp(y) or 1)
    alike = (1 - unlike) * real
    return unlike / (unlike.sum() or 1) - alike / (alike.sum() or 1)


def _sample(y: np.ndarray, classify: bool, size: int, random: np.random.Generator) -> np.ndarray:
    """Return shuffled rows, with classes taking turns so that any prefix holds the rare ones."""
    rows = random.permutation(len(y))
    if classify:
        rows = rows[np.argsort(y[rows], kind="stable")]
        turns = np.arange(len(y)) - np.searchsorted(y[rows], y[rows])
        rows = rows[np.argsort(turns, kind="stable")]
    return rows[: max(size, 100)]


def _unit_range(X: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    known = np.isfinite(X)
    means = X.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    X = np.where(known, X, means)
    spans = np.ptp(X, axis=0)
    X -= X.min(axis=0)
    X /= np.where(numeric & (spans > 0), spans, 1)
    return X


def _f_tests(X: Any, y: np.ndarray, classify: bool) -> tuple[np.ndarray, np.ndarray]:
    if scipy.sparse.issparse(X):
        X = X.astype(np.float64)
        X.data[~np.isfinite(X.data)] = 0
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # constant columns have no statistic
        statistics, p_values = (f_classif if classify else f_regression)(X, y)
    return np.nan_to_num(statistics), np.nan_to_num(p_values, nan=1.0)


def _ranks(merits: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-merits, kind="stable"))
