"""Score subsets by fitting the estimator itself, on joblib's workers."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from fastbandit.selection.backend import Backend, Results
from fastbandit.selection.data.columns import take
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.data.splits import Split

_NAMES_SHOWN = 10


class GeneralScorer(Backend):
    """Any estimator and any scoring. A subset that fails raises, or scores −∞ and is listed."""

    name = "scikit-learn"
    is_slow = True

    def __init__(self, problem: Problem, n_jobs: int | None, skip_failures: bool) -> None:
        super().__init__()
        self._problem, self._n_jobs, self._skip_failures = problem, n_jobs, skip_failures
        self._scorer = check_scoring(problem.estimator, problem.scoring)
        self._parallel: Any = None

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        try:
            with Parallel(self._n_jobs, return_as="generator_unordered") as self._parallel:
                yield
        finally:
            self._parallel = None

    def results(self, masks: np.ndarray) -> Results:
        problem = self._problem
        n_splits = len(problem.splits)
        # With more workers than subsets, they share out each subset's splits.
        n_parts = min(n_splits, max(1, joblib.effective_n_jobs(self._n_jobs) // len(masks)))
        parts = [slice(first, None, n_parts) for first in range(n_parts)]
        # Tasks share the whole table, which joblib maps once; a part each would fill its folder.
        shared = (problem.estimator, self._scorer, problem.X, problem.y)
        tasks = (
            delayed(_score_splits)((row, part), *shared, mask, problem.splits[part])
            for row, mask in enumerate(masks)
            for part in parts
        )
        scores, waiting = np.empty((len(masks), n_splits)), np.full(len(masks), n_parts)
        outcomes = self._parallel(tasks)
        try:
            for (row, part), outcome in outcomes:
                if isinstance(outcome, Exception):
                    self._report(masks[row], outcome)
                    outcome = -np.inf
                scores[row, part] = outcome
                waiting[row] -= 1
                if not waiting[row]:
                    yield slice(row, row + 1), scores[row : row + 1].mean(axis=1)
        finally:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # joblib warns of the tasks that a stop cancels
                outcomes.close()

    def _report(self, mask: np.ndarray, error: Exception) -> None:
        features = tuple(self._problem.labels[mask].tolist())
        cause = f"{type(error).__name__}: {error}"
        if not self._skip_failures:
            names = ", ".join(map(str, features[:_NAMES_SHOWN]))
            more = ", ..." if len(features) > _NAMES_SHOWN else ""
            raise ValueError(f"scoring failed on the features [{names}{more}]: {cause}") from error
        self.failures.setdefault(mask.tobytes(), cause)


def _score_splits(
    tag: Any,
    estimator: Any,
    scorer: Any,
    X: Any,
    y: np.ndarray,
    mask: np.ndarray,
    splits: list[Split],
) -> tuple[Any, list[float] | Exception]:
    X, scores = take(X, columns=mask), []
    try:
        for train, test in splits:
            model = clone(estimator).fit(take(X, train), y[train])
            scores.append(float(scorer(model, take(X, test), y[test])))
            if not np.isfinite(scores[-1]):
                raise ValueError(f"a split's score is {scores[-1]}")
    except Exception as error:
        return tag, error
    return tag, scores
