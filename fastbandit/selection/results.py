"""Turn a finished search into tables."""

import numpy as np
import pandas as pd

from fastbandit.selection.search.fitness import Fitness


def support(fitness: Fitness, entry: int, n_features: int) -> np.ndarray:
    """Return an entry's subset as a mask over all features."""
    return frequency(fitness, [entry], n_features) > 0


def frequency(fitness: Fitness, entries: list[int], n_features: int) -> np.ndarray:
    """Return the share of `entries` that hold each feature."""
    shares = np.zeros(n_features)
    masks = fitness.cache.masks(np.array(entries), fitness.space.bits)
    shares[fitness.space.columns] = masks.mean(axis=0)
    return shares


def history(fitness: Fitness) -> pd.DataFrame:
    """Return the best score and its subset's size, at each improvement and at the end."""
    scored = ~np.isnan(fitness.cache.scores)
    scores, sizes = fitness.cache.scores[scored], fitness.cache.sizes[scored]
    contenders = np.flatnonzero(scores == np.maximum.accumulate(scores))
    steps, best = [], (-np.inf, 0)
    for step, score, size in zip(
        contenders.tolist(), scores[contenders].tolist(), sizes[contenders].tolist(), strict=True
    ):
        if (score, -size) > best:
            steps.append(step)
            best = score, -size
    counts = [step + 1 for step in steps]
    if counts[-1] < len(scores):
        steps, counts = [*steps, steps[-1]], [*counts, len(scores)]
    n_features = sizes[steps] + fitness.space.n_fixed
    return pd.DataFrame(
        {"n_evaluations": counts, "best_score": scores[steps], "n_features": n_features}
    )


def pareto_front(fitness: Fitness, labels: pd.Index) -> pd.DataFrame:
    """Return the best subset of each size, smallest first. `labels` name the space's columns."""
    cache = fitness.cache
    entries = np.flatnonzero(np.isfinite(cache.scores))
    best = np.full(cache.sizes[entries].max() + 1, -np.inf)
    np.maximum.at(best, cache.sizes[entries], cache.scores[entries])
    entries = entries[cache.scores[entries] == best[cache.sizes[entries]]]
    sizes, firsts = np.unique(cache.sizes[entries], return_index=True)
    masks, names = cache.masks(entries[firsts], fitness.space.bits), labels.to_numpy()
    return pd.DataFrame(
        {
            "n_features": sizes + fitness.space.n_fixed,
            "score": best[sizes],
            "features": [tuple(names[mask].tolist()) for mask in masks],
        }
    )
