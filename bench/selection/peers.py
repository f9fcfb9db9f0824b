"""Run the other wrappers' own searches, with their calls to scikit-learn answered by our scorer.

The scores are the same, so they choose as they would have, in a hundredth of the time. Their
time is then the subsets that they scored, times what `cross_val_score` takes on such subsets.
"""

import random
from typing import NamedTuple
from unittest import mock

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import cross_val_score

import fastbandit as fb
from bench.selection.common import classifier, timed


class Run(NamedTuple):
    support: np.ndarray
    scores: np.ndarray  # of each subset, in the order scored
    seconds_each: float  # on one core
    samples: list[np.ndarray]  # the subsets that this was timed on


def choice(name, X, y, seed):
    """Return the features that a wrapper chooses for accuracy, and its estimated seconds."""
    scorer = fb.SubsetScorer(classifier(), X, y, n_jobs=1, random_state=seed)
    run = {"sequential": sequential, "genetic": genetic}[name](scorer, X, y, "accuracy", seed)
    return run.support, len(run.scores) * run.seconds_each


def sequential(scorer, X, y, scoring, seed):
    peer = SequentialFeatureSelector(DummyClassifier(), n_features_to_select="auto", tol=1e-4)
    target = "sklearn.feature_selection._sequential.cross_val_score"
    return _run(peer, target, np.float64, scorer, X, y, scoring)


def genetic(scorer, X, y, scoring, seed):
    from sklearn_genetic import GAFeatureSelectionCV

    def answer(score):
        return {"test_score": np.array([score]), "fit_time": [0], "score_time": [0]}

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - the peer has no random_state
    peer = GAFeatureSelectionCV(DummyClassifier(), verbose=False, refit=False)
    return _run(
        peer, "sklearn_genetic.genetic_search.cross_validate", answer, scorer, X, y, scoring
    )


def _run(peer, target, answer, scorer, X, y, scoring):
    masks, scores = [], []

    def score(estimator, columns, *_, **__):
        masks.append(np.zeros(X.shape[1], dtype=bool))
        masks[-1][columns[0].astype(int)] = True
        scores.append(scorer(masks[-1]) if masks[-1].any() else 0.0)
        return answer(scores[-1])

    # Each cell of this stand-in table holds its column's number.
    with mock.patch(target, score):
        peer.fit(np.tile(np.arange(X.shape[1], dtype=float), (10, 1)), np.arange(10) % 2)
    samples = [mask for mask in masks[len(masks) // 4 :: len(masks) // 2] if mask.any()]
    options = {"cv": scorer.splits, "scoring": scoring}
    _, seconds = timed(
        lambda: [cross_val_score(scorer.estimator, X[:, mask], y, **options) for mask in samples]
    )
    return Run(np.array(peer.support_), np.array(scores), seconds / len(samples), samples)
