"""Score subsets by fitting the estimator itself, on joblib's workers."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib import wrap_non_picklable_objects
from sklearn import config_context
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from fastbandit import workers
from fastbandit.selection.backend import Backend, Results, ScoringError
from fastbandit.selection.data.columns import take
from fastbandit.selection.data.estimators import fitted, narrowed
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.data.splits import Split

_NAMES_SHOWN = 10
_LEAST_SPLITS = 2  # on which a subset is scored before it can be given up
_MOST_ROUNDS = 5  # of splits, after each of which subsets can be given up


class GeneralScorer(Backend):
    """Any estimator and any scoring. A subset that fails raises, or scores −∞ and is listed."""

    name = "scikit-learn"
    is_slow = True

    def __init__(self, problem: Problem, n_jobs: int | None, skip_failures: bool) -> None:
        super().__init__()
        self._problem, self._n_jobs, self._skip_failures = problem, n_jobs, skip_failures
        self._parallel: Any = None
        self._shared: list[Any] = []

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        problem, n_jobs = self._problem, workers.n_workers(self._n_jobs)
        self._streams = workers.streams_results()
        scorer = check_scoring(problem.estimator, problem.scoring)
        job = _Job(problem.estimator, scorer, problem.X, problem.y, problem.weights)
        try:
            returned = "generator_unordered" if self._streams else "list"
            with Parallel(n_jobs, return_as=returned) as self._parallel:
                things = [job, *problem.splits]
                self._shared = workers.shared(things) if n_jobs > 1 else things
                yield
        finally:
            self._parallel, self._shared = None, []

    def results(self, masks: np.ndarray, rival: np.ndarray | None = None) -> Results:
        n_splits = len(self._problem.splits)
        scores, running = np.full((len(masks), n_splits), np.nan), list(range(len(masks)))
        step = -(-n_splits // _MOST_ROUNDS)
        stops = [] if rival is None else range(max(_LEAST_SPLITS, step), n_splits, step)
        for start, stop in zip([0, *stops], [*stops, n_splits], strict=True):
            with contextlib.closing(self._round(masks, running, start, stop, scores)) as rows:
                running = []
                for row in rows:
                    own = scores[row, :stop]
                    if own.min() == -np.inf:
                        scores[row] = -np.inf
                    elif rival is not None and stop < n_splits and not _is_behind(own, rival):
                        running.append(row)
                        continue
                    yield slice(row, row + 1), scores[row : row + 1]
            if not running:
                return

    def _round(
        self, masks: np.ndarray, rows: list[int], start: int, stop: int, scores: np.ndarray
    ) -> Any:
        """Fill `scores[rows, start:stop]`, and yield each row as it is done."""
        job, *splits = self._shared
        waiting = dict.fromkeys(rows, stop - start)
        outcomes = self._parallel(
            delayed(_score)((row, split), job, masks[row], splits[split])
            for row in sorted(rows)
            for split in range(start, stop)
        )
        try:
            for (row, split), outcome in outcomes:
                if isinstance(outcome, Exception):
                    self._report(masks[row], outcome)
                    outcome = -np.inf
                scores[row, split] = outcome
                waiting[row] -= 1
                if not waiting[row]:
                    yield row
        finally:
            if self._streams:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # joblib warns of the tasks that a stop cancels
                    outcomes.close()

    def _report(self, mask: np.ndarray, error: Exception) -> None:
        features = tuple(self._problem.labels[mask].tolist())
        cause = f"{type(error).__name__}: {error}"
        if not self._skip_failures:
            names = ", ".join(map(str, features[:_NAMES_SHOWN]))
            more = ", ..." if len(features) > _NAMES_SHOWN else ""
            raise ScoringError(
                f"scoring failed on the features [{names}{more}]: {cause}"
            ) from error
        self.failures.setdefault(mask.tobytes(), cause)


def _is_behind(scores: np.ndarray, rival: np.ndarray) -> bool:
    """Whether the splits so far put a subset below its rival by more than a standard error."""
    gains = scores - rival[: len(scores)]
    return bool(gains.mean() + gains.std(ddof=1) / np.sqrt(len(gains)) < 0)


@dataclasses.dataclass
class _Job:
    """All that tasks have in common. joblib maps its large arrays to memory once."""

    estimator: Any
    scorer: Any
    X: Any
    y: np.ndarray
    weights: np.ndarray | None

    def __reduce__(self) -> tuple:
        # The "multiprocessing" backend's plain pickle would refuse a lambda.
        functions = wrap_non_picklable_objects((self.estimator, self.scorer), keep_wrapper=False)
        return _rebuilt_job, (functions, self.X, self.y, self.weights)


def _rebuilt_job(functions: tuple[Any, Any], X: Any, y: np.ndarray, weights: Any) -> _Job:
    return _Job(*functions, X, y, weights)


def _score(tag: Any, job: _Job, mask: np.ndarray, split: Split) -> tuple[Any, float | Exception]:
    (train, test), X, weights = split, take(job.X, columns=mask), job.weights
    try:
        estimator = narrowed(job.estimator, job.X, mask)
        model = fitted(
            estimator, take(X, train), job.y[train], None if weights is None else weights[train]
        )
        options = {} if weights is None else {"sample_weight": weights[test]}
        with config_context(enable_metadata_routing=False):
            score = float(job.scorer(model, take(X, test), job.y[test], **options))
        if not np.isfinite(score):
            raise ValueError(f"a split's score is {score}")
    except Exception as error:
        return tag, error
    return tag, score
