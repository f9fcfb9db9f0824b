"""Choose among the subsets scored: the smallest that the best does not beat beyond noise."""

import numpy as np
from scipy.special import stdtrit

from fastbandit.selection.search.fitness import Fitness, Point

_CONFIDENCE = 0.99  # high, since the best is the luckiest of many
_SHARE_OF_STEP = 0.2
_SHARE_OF_LEAD = 0.4  # for the smallest subset, which has no step to go by


def best_of_each_size(fitness: Fitness) -> np.ndarray:
    """Return the first entry with the best exact score of each size, smallest first."""
    entries, cache = fitness.exact_entries(), fitness.cache
    entries = entries[np.lexsort((-cache.scores[entries], cache.sizes[entries]))]
    return entries[np.unique(cache.sizes[entries], return_index=True)[1]]


def choose(
    fitness: Fitness, tolerance: float | None, baseline: float, overlap: float, anchor: int | None
) -> Point:
    """Return the smallest subset within `tolerance` of the best, and the fittest of those.

    A `tolerance` of None is `noise_allowances`. `baseline` is the score of all features, and
    `overlap` the share of the tested rows that each split tests. Going below the size of the entry
    `anchor` then also takes a significant win over it, or a last feature that is clearly needed.
    """
    cache, front = fitness.cache, best_of_each_size(fitness)
    if not len(front):
        return fitness.point(cache.best)
    scores, sizes, splits = cache.scores[front], cache.sizes[front], fitness.split_scores[front]
    if tolerance is not None:
        return fitness.point(int(front[np.argmax(scores >= scores.max() - tolerance)]))
    eligible = np.ones(len(front), dtype=bool)
    if anchor is not None:
        gains = scores - cache.scores[anchor]
        wins = gains >= _significant(splits - fitness.split_scores[anchor], overlap)
        is_sharp = np.append(0, _steps(scores, sizes)) > scores.max() - baseline
        eligible = (sizes >= cache.sizes[anchor]) | wins | is_sharp
    best = int(np.argmax(np.where(eligible, scores, -np.inf)))
    allowed = noise_allowances(splits, sizes, best, baseline, overlap) + fitness.backend.precision
    near = scores >= scores[best] - allowed
    return fitness.point(int(front[np.argmax(eligible & near)]))


def noise_allowances(
    split_scores: np.ndarray, sizes: np.ndarray, best: int, baseline: float, overlap: float
) -> np.ndarray:
    """Return how far each subset of a front may fall short of row `best`, and pass as noise.

    The shortfall must meet three conditions:

    - A paired t-test over the splits does not find it significant.
    - It is within the best's lead over `baseline`, so that the choice never scores below that.
    - It is a small share of what the subset's own last feature adds. Useless features leave a
      sharp bend in the front, while many weak ones leave a smooth curve, and are then kept.
    """
    scores = split_scores.mean(axis=1)
    lead = scores[best] - baseline if scores[best] > baseline else 0.0
    bends = np.append(_SHARE_OF_LEAD * lead, _SHARE_OF_STEP * _steps(scores, sizes))
    significant = _significant(split_scores - split_scores[best], overlap)
    return np.minimum(significant, np.minimum(lead, bends))


def surest(fitness: Fitness, path: list[Point], overlap: float) -> Point:
    """Return the subset whose lead over the first, less a standard error, is greatest."""
    if not (path := [point for point in path if point.score > -np.inf]):
        return fitness.point(fitness.cache.best)
    leads = fitness.split_scores[[point.entry for point in path]]
    leads = leads - leads[0]
    bounds = leads.mean(axis=1) - standard_errors(leads, overlap)
    return max(zip(bounds, path, strict=True), key=lambda pair: (pair[0], -pair[1].size))[1]


def _steps(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return what each subset but the first adds to the smaller ones, for each further feature."""
    return np.diff(np.maximum.accumulate(scores)) / np.diff(sizes)


def _significant(differences: np.ndarray, overlap: float) -> np.ndarray:
    """Return the least mean of each row that would be significant."""
    freedom = max(differences.shape[1] - 1, 1)
    return standard_errors(differences, overlap) * stdtrit(freedom, _CONFIDENCE)


def standard_errors(split_scores: np.ndarray, overlap: float) -> np.ndarray:
    """Return the standard error of each row's mean, or 0 if there is only one split."""
    if split_scores.shape[1] < 2:
        return np.zeros(len(split_scores))
    return split_scores.std(axis=1, ddof=1) * np.sqrt(overlap)
