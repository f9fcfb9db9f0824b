"""Turn a finished search into tables."""

import numpy as np
import pandas as pd

from fastbandit.selection.search.choice import best_of_each_size
from fastbandit.selection.search.fitness import Fitness
from fastbandit.selection.search.procedure import Search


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


def pareto_front(searches: list[Search], labels: pd.Index, whole: float | None) -> pd.DataFrame:
    """Return the best subset of each size, smallest first.

    `whole` is the score of all features, if they are to be listed though not all were searched.
    After several stages, each size comes from the last that scored it, and `n_rows` says which.
    """
    names, rows = labels.to_numpy()[searches[0].fitness.space.columns], {}
    for search in searches:
        fitness, n_rows = search.fitness, sum(map(len, search.problem.splits[0]))
        entries = best_of_each_size(fitness)
        masks = fitness.cache.masks(entries, fitness.space.bits)
        for mask, score in zip(masks, fitness.cache.scores[entries].tolist(), strict=True):
            features = tuple(names[mask].tolist())
            rows[len(features)] = len(features), score, features, n_rows
    if whole is not None:
        rows[len(labels)] = len(labels), whole, tuple(labels.tolist()), n_rows
    front = pd.DataFrame(
        sorted(rows.values()), columns=["n_features", "score", "features", "n_rows"]
    )
    return front if len(searches) > 1 else front.drop(columns="n_rows")
