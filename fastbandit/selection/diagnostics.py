"""Say when a finished search is not to be trusted."""

import dataclasses
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from fastbandit.selection.backends.metrics import (
    LABELS,
    PROBABILITIES,
    ClassMetric,
    ErrorMetric,
    metric_name,
)
from fastbandit.selection.data.estimators import has_usual_score
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.data.splits import dealt_in_blocks, is_count, sampled
from fastbandit.selection.preprocessing import Unsupported
from fastbandit.selection.scorer import whole_table_scores
from fastbandit.selection.search.choice import best_of_each_size, standard_errors
from fastbandit.selection.search.limits import usual_evaluations
from fastbandit.selection.search.procedure import Search
from fastbandit.selection.stages import Stages

_FOLDS = 5
_MOST_ROWS = 10_000  # for the check of leaks
_STARVED_SHARE = 0.25  # of the usual number of subsets
_UNDERSTATEMENT = 1.5  # folds share training rows, so their spread understates the noise
_LEAKED_SHARE = 0.25  # of the lead over chance


class SelectionWarning(UserWarning):
    """A selection was made, but there is reason to doubt it."""


def doubts(stages: Stages, selector: Any) -> Iterator[str]:
    """Yield a sentence for each reason to doubt the result of a selector's `stages`."""
    first, last = stages.searches[0].fitness, stages.searches[-1]
    if stages.reason == "max_time":
        usual = usual_evaluations(first.space, first.backend)
        if first.n_evaluations < _STARVED_SHARE * min(usual, 2 ** min(first.space.n_units, 30)):
            yield (
                f"the time limit stopped the search after {first.n_evaluations:,} of the "
                f"{usual:,} subsets that it usually needs, so the choice is a poor guess: "
                "allow more time, or use a quicker estimator"
            )
        if first.backend.is_slow:
            return  # the other checks would take more fits
    chance = _chance_scores(last.problem)
    if not np.isfinite(chance).all() or last.fitness.split_scores.shape[1] < 2:
        return
    if not _beats_chance(selector, last, chance):
        yield (
            f"the chosen features may be no better than chance: their score of "
            f"{selector.best_score_:.3g} is within what a search finds in noise, where guessing "
            f"scores {chance.mean():.3g}. Check them on held-out rows"
        )
    elif is_count(selector.cv) and stages.problem.groups is None:
        yield from _leak(stages, selector.support_, chance.mean(), selector.n_jobs)


def _beats_chance(selector: Any, search: Search, chance: np.ndarray) -> bool:
    front = search.fitness.split_scores[best_of_each_size(search.fitness)]
    noise = np.median(standard_errors(front - chance, search.overlap))
    if selector.all_features_score_ - chance.mean() > 3 * noise:  # no search has flattered this
        return True
    # The best of N subsets of noise leads chance by about √(2 ln N) standard errors.
    d = len(selector.support_)
    k = min(int(selector.support_.sum()), d // 2)
    log_count = math.lgamma(d + 1) - math.lgamma(k + 1) - math.lgamma(d - k + 1)
    luck = _UNDERSTATEMENT * noise * math.sqrt(4 + 2 * log_count)
    return bool(selector.best_score_ - chance.mean() > luck)


def _chance_scores(problem: Problem) -> np.ndarray:
    """Return each split's score for predictions that ignore the features, or NaN if unknown."""
    is_usual = problem.scoring is None and has_usual_score(problem.estimator)
    if not (is_usual or isinstance(problem.scoring, str)):
        return np.full(1, np.nan)
    try:
        metric_name(problem)
    except Unsupported:
        dummy = DummyClassifier() if problem.classify else DummyRegressor()
        blind = problem.restricted(np.arange(1))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return whole_table_scores(dataclasses.replace(blind, estimator=dummy), 1)
    sizes = [len(test) for _, test in problem.splits]
    trains = [(train, problem.weights_of(train)) for train, _ in problem.splits]
    if not problem.classify:
        means = [np.average(problem.y[rows], weights=weights) for rows, weights in trains]
        return ErrorMetric(problem, problem.splits)(np.repeat(means, sizes)[None])[0]
    metric, n_classes = ClassMetric(problem, problem.splits), len(problem.classes)
    priors = np.array([np.bincount(problem.codes[r], w / w.sum(), n_classes) for r, w in trains])
    if metric.needs != PROBABILITIES:
        priors = priors.argmax(axis=1) * (metric.needs == LABELS)
    return metric(priors.repeat(sizes, axis=0)[None])[0]


def _leak(stages: Stages, support: np.ndarray, chance: float, n_jobs: int | None) -> Iterator[str]:
    """Compare fresh shuffled folds with folds of neighbouring rows."""
    problem, random = stages.problem, np.random.default_rng([stages.seed, 2])
    target = pd.Index(problem.y.reshape(len(problem.y), -1)[:, 0])
    if not problem.classify and (target.is_monotonic_increasing or target.is_monotonic_decreasing):
        return  # sorted by a quantity, so that contiguous folds must extrapolate
    # Of a tall table, take the first rows: a random sample would part those that belong together.
    share, positions = _MOST_ROWS / len(target), np.arange(len(target)) / len(target)
    rows = np.concatenate(sampled(problem.splits[:1], share, positions, problem.strata)[0])
    blocks = np.empty(len(rows), dtype=np.intp)
    blocks[np.argsort(rows)] = dealt_in_blocks(_FOLDS, np.sort(rows), problem.strata)
    mixed, shuffle = np.empty_like(blocks), random.permutation(len(rows))
    mixed[shuffle] = dealt_in_blocks(_FOLDS, rows[shuffle], problem.strata)
    if np.bincount(blocks, minlength=_FOLDS).min() < 2:
        return
    splits = [(rows[own != k], rows[own == k]) for own in (mixed, blocks) for k in range(_FOLDS)]
    chosen = problem.restricted(np.flatnonzero(support)).on(splits)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        scores = whole_table_scores(chosen, n_jobs)
    if len(scores) < 2 * _FOLDS:
        return
    shuffled, contiguous = scores.reshape(2, _FOLDS).mean(axis=1)
    noise = scores[:_FOLDS].std(ddof=1) / math.sqrt(_FOLDS)
    if shuffled - contiguous > max(_LEAKED_SHARE * (shuffled - chance), 3 * noise):
        yield (
            f"the chosen features score {shuffled:.3g} on shuffled folds but {contiguous:.3g} on "
            "contiguous ones, so neighbouring rows are alike. Unless the table is merely sorted, "
            "the search's scores leak: if rows belong together, give their groups; if they are in "
            "time order, split by time"
        )
