"""Choose among the subsets scored: the smallest that the best does not beat beyond noise."""

import numpy as np
from scipy.special import stdtrit

from fastbandit.selection.search.fitness import Fitness, Point

_CONFIDENCE = 0.99  # high, since the best is the luckiest of many
_SHARE_OF_LEAD = 0.4
_SHARE_OF_STEP = 0.3


def best_of_each_size(fitness: Fitness) -> np.ndarray:
    """Return the first entry with the best exact score of each size, smallest first."""
    entries, cache = fitness.exact_entries(), fitness.cache
    entries = entries[np.lexsort((-cache.scores[entries], cache.sizes[entries]))]
    return entries[np.unique(cache.sizes[entries], return_index=True)[1]]


def choose(fitness: Fitness, tolerance: float | None, baseline: float, overlap: float) -> Point:
    """Return the smallest subset within `tolerance` of the best, and the fittest of those.

    A `tolerance` of None is `noise_allowances`. `baseline` is the score of all features, and
    `overlap` the share of the tested rows that each split tests.
    """
    cache, front = fitness.cache, best_of_each_size(fitness)
    if not len(front):
        return fitness.point(cache.best)
    allowed: float | np.ndarray
    if tolerance is None:
        allowed = noise_allowances(
            fitness.split_scores[front], cache.sizes[front], baseline, overlap
        )
        allowed += fitness.backend.precision
    else:
        allowed = tolerance
    near = cache.scores[front] >= cache.scores[cache.best] - allowed
    return fitness.point(int(front[np.argmax(near)]))


def noise_allowances(
    split_scores: np.ndarray, sizes: np.ndarray, baseline: float, overlap: float
) -> np.ndarray:
    """Return how far each subset of a front may fall short of the best, for it to pass as noise.

    The shortfall must meet three conditions:

    - A paired t-test over the splits does not find it significant.
    - It is a fraction of the best's lead over `baseline`. Where nothing is gained by dropping
      features, nothing is given up, so that the choice never scores below all of them.
    - It is a fraction of what the subset's own last feature adds. Useless features leave a sharp
      bend in the front, while many weak ones leave a smooth curve, and are then kept.
    """
    scores, n_splits = split_scores.mean(axis=1), split_scores.shape[1]
    errors = standard_errors(split_scores - split_scores[scores.argmax()], overlap)
    significant = errors * stdtrit(max(n_splits - 1, 1), _CONFIDENCE)
    lead = scores.max() - baseline if scores.max() > baseline else 0.0
    steps = np.append(np.inf, np.diff(np.maximum.accumulate(scores)) / np.diff(sizes))
    return np.minimum(significant, np.minimum(_SHARE_OF_LEAD * lead, _SHARE_OF_STEP * steps))


def standard_errors(split_scores: np.ndarray, overlap: float) -> np.ndarray:
    """Return the standard error of each row's mean, or 0 if there is only one split."""
    if split_scores.shape[1] < 2:
        return np.zeros(len(split_scores))
    return split_scores.std(axis=1, ddof=1) * np.sqrt(overlap)
