"""Estimate how a selection does on rows that it has not seen."""

import dataclasses
import numbers
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from fastbandit.progress import progress_bar
from fastbandit.selection.data.columns import take
from fastbandit.selection.data.problem import Problem, check_table, draw_seed, make_problem
from fastbandit.selection.data.splits import Split, draw_splits
from fastbandit.selection.scorer import make_backend
from fastbandit.selection.selector import BeeSwarmSelector


@dataclasses.dataclass(frozen=True, repr=False)
class Assessment:
    """Held-out scores. `folds` has a row for each outer fold."""

    scoring: str
    folds: pd.DataFrame  # score, all_features_score, search_score, n_features
    feature_frequency: pd.Series  # the share of folds that chose each feature

    @property
    def score(self) -> float:
        """The mean held-out score of the chosen features."""
        return float(self.folds["score"].mean())

    @property
    def all_features_score(self) -> float:
        """The mean held-out score of all features, on the same folds."""
        return float(self.folds["all_features_score"].mean())

    @property
    def n_features(self) -> float:
        """The mean number of features chosen."""
        return float(self.folds["n_features"].mean())

    def __repr__(self) -> str:
        return (
            f"Held-out {self.scoring} over {len(self.folds)} folds: {self.score:.4g} with "
            f"{self.n_features:.3g} features on average, {self.all_features_score:.4g} with all "
            f"{len(self.feature_frequency):,}"
        )


def assess(
    selector: BeeSwarmSelector,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    cv: Any = None,
    n_repeats: int = 1,
) -> Assessment:
    """Repeat the whole selection on the training rows of outer folds, and score their test rows.

    `cv` gives the outer folds: by default five, drawn by the selector's `random_state`, or the
    selector's own `TimeSeriesSplit`. The selector itself is left as it is.
    """
    if not isinstance(selector, BeeSwarmSelector):
        raise ValueError(f"selector must be a BeeSwarmSelector, got {type(selector).__name__}")
    if cv is None and isinstance(selector.cv, TimeSeriesSplit):
        cv = selector.cv
    X, settings = check_table(X), selector.get_params(deep=False)
    # A checkpoint can serve again only if the folds are the same again.
    unseeded = selector.random_state is None and selector.checkpoint is not None
    seed = draw_seed(0 if unseeded else selector.random_state)
    problem = make_problem(
        selector.estimator, X, y, groups, cv=cv, scoring=selector.scoring, task=selector.task,
        seed=seed, repeats=n_repeats,
    )  # fmt: skip
    listed = None
    if isinstance(selector.cv, Iterable | PredefinedSplit):
        listed = draw_splits(selector.cv, X, problem.y, problem.groups, problem.classify, seed, 1)

    rows, supports = [], []
    with progress_bar(len(problem.splits), selector.progress, "Assessing", " folds") as bar:
        for fold, (train, test) in enumerate(problem.splits):
            settings.update(task=problem.task, random_state=(seed + fold + 1) % 2**32)
            if listed is not None:
                settings["cv"] = _within(listed, train, len(problem.y))
            if selector.checkpoint is not None:
                settings["checkpoint"] = f"{os.fspath(selector.checkpoint)}.{fold}"
            own_groups = None if problem.groups is None else problem.groups[train]
            if own_groups is not None and isinstance(selector.cv, numbers.Integral):
                settings["cv"] = min(int(selector.cv), max(2, len(np.unique(own_groups))))
            inner = type(selector)(**settings).set_params(progress=False)
            inner.fit(take(X, train), problem.y[train], own_groups)
            held_out = _held_out(problem, (train, test), inner.support_, selector.n_jobs)
            rows.append((*held_out, inner.best_score_, inner.support_.sum()))
            supports.append(inner.support_)
            bar.update()
    folds = pd.DataFrame(
        rows, columns=["score", "all_features_score", "search_score", "n_features"]
    )
    frequency = pd.Series(np.mean(supports, axis=0), index=problem.labels, name="frequency")
    return Assessment(problem.scoring_name, folds.rename_axis("fold"), frequency)


def _held_out(
    problem: Problem, split: Split, support: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    backend = make_backend(dataclasses.replace(problem, splits=[split]), n_jobs)
    scores = np.empty(2)
    with backend.working():
        for rows, values in backend.results(np.array([support, np.ones_like(support)])):
            scores[rows] = values
    return scores


def _within(splits: list[Split], rows: np.ndarray, n_rows: int) -> list[Split]:
    """Return what is left of `splits` on `rows`, numbered as in `rows`."""
    numbers = np.full(n_rows, -1)
    numbers[rows] = np.arange(len(rows))
    renumbered = [(numbers[train], numbers[test]) for train, test in splits]
    left = [(train[train >= 0], test[test >= 0]) for train, test in renumbered]
    return [(train, test) for train, test in left if len(train) and len(test)]
