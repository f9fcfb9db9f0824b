"""Plain twins of the compiled scorers, and of ReliefF."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import check_scoring
from sklearn.utils.validation import has_fit_parameter


class _StableNeighbours(BaseEstimator):
    """Squared differences summed in column order; a tie goes to the earlier training row."""

    def __init__(self, n_neighbors=5):
        self.n_neighbors = n_neighbors

    def fit(self, X, y):
        self.X_, self.y_, self.classes_ = np.asarray(X, float), np.asarray(y), np.unique(y)
        return self

    def targets_near(self, X):
        distances = np.zeros((len(X), len(self.X_)))
        for tested, trained in zip(np.asarray(X, float).T, self.X_.T, strict=True):
            distances += (tested[:, None] - trained) ** 2
        return self.y_[np.argsort(distances, axis=1, kind="stable")[:, : self.n_neighbors]]


class StableClassifier(ClassifierMixin, _StableNeighbours):
    def predict_proba(self, X):
        return (self.targets_near(X)[:, :, None] == self.classes_).mean(axis=1)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class StableRegressor(RegressorMixin, _StableNeighbours):
    def predict(self, X):
        return self.targets_near(X).mean(axis=1)


def subset_scores(model, X, y, splits, masks, scoring=None, steps=(), weights=None):
    """Score each mask. `steps` are fitted per split on all columns, which fixes their rounding."""
    scores = np.zeros((len(masks), len(splits)))
    scorer = check_scoring(model, scoring)
    for split, (train, test) in enumerate(splits):
        fitted, held_out = X[train], X[test]
        for step in map(clone, steps):
            fitted, held_out = step.fit_transform(fitted), step.transform(held_out)
        in_score = {} if weights is None else {"sample_weight": weights[test]}
        takes_weights = in_score and has_fit_parameter(model, "sample_weight")
        in_fit = {"sample_weight": weights[train]} if takes_weights else {}
        for row, mask in enumerate(masks):
            trained = clone(model).fit(fitted[:, mask], y[train], **in_fit)
            scores[row, split] = scorer(trained, held_out[:, mask], y[test], **in_score)
    return scores.mean(axis=1)


def relieff(X, y, classify, k=10):
    """Kononenko's ReliefF, or Robnik-Šikonja and Kononenko's RReliefF, with every row a query."""
    n = len(X)
    weights, by_value = np.zeros(X.shape[1]), []
    for row in range(n):
        differences = np.minimum(np.abs(X - X[row]), 1)
        order = [other for other in np.argsort(differences.sum(axis=1)) if other != row]
        if not classify:
            by_value += [(abs(y[o] - y[row]) / np.ptp(y), differences[o]) for o in order[:k]]
            continue
        for label in np.unique(y):
            if near := [other for other in order if y[other] == label][:k]:
                share = -1 if label == y[row] else np.sum(y == label) / np.sum(y != y[row])
                weights += share * differences[near].mean(axis=0) / n
    if classify:
        return weights
    unlike, differences = map(np.array, zip(*by_value, strict=True))
    return unlike @ differences / unlike.sum() - (1 - unlike) @ differences / (1 - unlike).sum()
