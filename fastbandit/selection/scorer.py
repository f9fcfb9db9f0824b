"""A cached, cross-validated score for subsets of features."""

import contextlib
import copy
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import FitFailedWarning

from fastbandit.checks import one_of, whole_number
from fastbandit.selection.backend import Backend, all_results, scores_or_nan
from fastbandit.selection.backends.gaussian import DiscriminantScorer, NaiveBayesScorer
from fastbandit.selection.backends.general import GeneralScorer
from fastbandit.selection.backends.linear import LinearScorer, is_least_squares
from fastbandit.selection.backends.logistic import LogisticScorer
from fastbandit.selection.backends.neighbours import NeighbourScorer
from fastbandit.selection.data.columns import check_table
from fastbandit.selection.data.problem import Problem, draw_seed, make_problem
from fastbandit.selection.preprocessing import Unsupported, final_model
from fastbandit.selection.search.cache import ITSELF, SubsetCache

COMPILED: list[Callable[[Problem, int | None], Backend]] = [
    NeighbourScorer,
    LinearScorer,
    LogisticScorer,
    DiscriminantScorer,
    NaiveBayesScorer,
]
_MOST_SOLVED_COLUMNS = 500  # for one subset of more, scikit-learn's least squares is quicker


def make_backend(problem: Problem, n_jobs: int | None, on_error: str = "raise") -> Backend:
    """Return the first compiled scorer that reproduces the estimator, or else the general one."""
    skip_failures = one_of("on_error", on_error, ("raise", "skip")) == "skip"
    if n_jobs is not None and (n_jobs := whole_number("n_jobs", n_jobs, low=-(2**16))) == 0:
        raise ValueError("n_jobs must not be 0")
    for scorer in COMPILED:
        with contextlib.suppress(Unsupported):
            return scorer(problem, n_jobs)
    return GeneralScorer(problem, n_jobs, skip_failures)


def whole_table_scores(problem: Problem, n_jobs: int | None, strict: bool = False) -> np.ndarray:
    """Return the split scores of all of a problem's columns. Unless `strict`, a failure is NaN."""
    too_wide = is_least_squares(final_model(problem)) and len(problem.labels) > _MOST_SOLVED_COLUMNS
    backend = GeneralScorer(problem, n_jobs, False) if too_wide else make_backend(problem, n_jobs)
    if backend.is_slow and len(problem.splits) == 1:  # one fit needs no workers
        backend = GeneralScorer(problem, 1, False)
    mask = np.ones(len(problem.labels), dtype=bool)
    with backend.working():
        return all_results(backend, mask[None])[0] if strict else scores_or_nan(backend, mask)


def failures_of(backend: Backend, labels: pd.Index) -> list[tuple[tuple, str]]:
    """Return the features and the cause of each subset that has failed."""
    return [
        (tuple(labels[np.frombuffer(mask, dtype=bool)].tolist()), cause)
        for mask, cause in backend.failures.items()
    ]


def warn_of_failures(failures: list[tuple[tuple, str]]) -> None:
    """Say how many subsets were skipped, and why the first was."""
    if failures:
        features, cause = failures[0]
        message = f"{len(failures):,} subsets failed and were skipped, first {features}: {cause}"
        warnings.warn(message, FitFailedWarning, stacklevel=3)


class SubsetScorer:
    """The mean cross-validated score of a subset of features, computed at most once.

    Use it to write your own search, or to see what one feature adds. The splits are drawn once.
    Subsets that differ by a feature or two are scored fastest when given together. A scorer
    copies the data, can be pickled, and may be shared by threads.

    Parameters
    ----------
    estimator : estimator or None
        None imputes, standardises and encodes the columns, and fits 5 nearest neighbours.
    X : array, DataFrame or sparse matrix
    y : array-like
    cv : int, splitter or iterable of splits, default 5
        A number means shuffled folds: stratified for classes, and grouped if `groups` is given.
    scoring : str, callable or None, default None
        None is the estimator's own score, or balanced accuracy for the default classifier.
    groups : array-like, optional
        Rows that share a group stay on one side of every split.
    sample_weight : array-like, optional
        Weights for scoring, and for fitting if the model takes them.
    task : {"auto", "classification", "regression"}, default "auto"
        "auto" follows the estimator, or else the target.
    on_error : {"raise", "skip"}, default "raise"
        With "skip", a subset on which the estimator fails scores −∞, with a warning.
    n_jobs : int or None, default -1
        Threads for compiled k-NN, or joblib workers for scikit-learn.
    random_state : int, generator or None, default 0
        Seeds the folds and any unseeded part of the estimator.

    Attributes
    ----------
    estimator : estimator
        What subsets are scored with, unfitted.
    splits : list of (train, test)
    backend : str
        The compiled code that computes scores, or "scikit-learn".

    Examples
    --------
    >>> import fastbandit as fb
    >>> from sklearn.datasets import load_iris
    >>> score = fb.SubsetScorer(None, *load_iris(return_X_y=True), random_state=0)
    >>> score([False, False, True, True]) > score([True, True, False, False])
    True
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        cv: Any = 5,
        scoring: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        task: str = "auto",
        on_error: str = "raise",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        seed = draw_seed(random_state)
        X, y = check_table(X).copy(), copy.copy(y)  # cached scores must stay true
        problem = make_problem(
            estimator, X, y, groups, sample_weight, cv=cv, scoring=scoring, task=task, seed=seed
        )
        self._backend = make_backend(problem, n_jobs, on_error)
        self._labels, self._bits = problem.labels, np.arange(len(problem.labels))
        self._cache = SubsetCache(np.ones_like(self._bits))
        self._lock = threading.Lock()
        self.estimator, self.splits = problem.estimator, problem.splits
        self.backend = self._backend.name

    @property
    def n_evaluations(self) -> int:
        """How many distinct subsets have been scored."""
        return int(np.count_nonzero(~np.isnan(self._cache.scores)))

    def __call__(self, masks: Any) -> Any:
        """Return a float for one boolean mask, or an array for a 2-D array of masks."""
        checked = self._checked(masks)
        cache, backend = self._cache, self._backend
        with self._lock, backend.working():
            entries = np.array([cache.locate(mask, ITSELF)[0] for mask in checked], dtype=np.int64)
            new = np.unique(entries[np.isnan(cache.scores[entries])])
            backend.failures.clear()
            for first in range(0, len(new), backend.batch_size):
                batch = new[first : first + backend.batch_size]
                for rows, scores in backend.results(cache.masks(batch, self._bits)):
                    cache.store(batch[rows], scores.mean(axis=1))
            warn_of_failures(failures_of(backend, self._labels))
            scores = cache.scores[entries]
        return float(scores[0]) if np.ndim(masks) == 1 else scores

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _checked(self, masks: Any) -> np.ndarray:
        given = np.asarray(masks)
        if given.ndim not in (1, 2) or given.shape[-1] != len(self._bits):
            raise ValueError(f"a mask needs {len(self._bits)} entries, got shape {given.shape}")
        if given.dtype != bool and not np.isin(given, (0, 1)).all():
            raise ValueError("a mask must hold only True and False, or 0 and 1")
        checked = np.array(given != 0, order="C", ndmin=2)
        if not checked.any(axis=1).all():
            raise ValueError("a mask must hold at least one feature")
        return checked
