"""Logistic bandit policies for one episode at a time, in plain float64."""

from collections import deque

import numpy as np
from sklearn.linear_model import LogisticRegression

from tests.reference import logistic


class LogisticPolicy:
    """A logistic model for each arm, with posteriors in `means` and `precisions`, intercept last.

    `refit="sklearn"` fits a buffer with scikit-learn, at its default tolerance.
    """

    def __init__(
        self,
        n_arms,
        n_features,
        *,
        lambda_=1.0,
        covariance="diagonal",
        buffer_size=None,
        discount=1.0,
        fit_intercept=True,
        refit="exact",
        seed=None,
    ):
        self.n_arms = n_arms
        self.lambda_ = lambda_
        self.discount = discount
        self.fit_intercept = fit_intercept
        self.fit = {"exact": self._fit_exactly, "sklearn": self._fit_with_sklearn}[refit]
        self.rng = np.random.default_rng(seed)
        self.buffer = None if buffer_size is None else deque(maxlen=buffer_size)
        self.prior = logistic.prior(n_features + fit_intercept, lambda_, covariance)
        self.means = np.array([self.prior[0]] * n_arms)
        self.precisions = np.array([self.prior[1]] * n_arms)

    def design(self, x):
        X = np.atleast_2d(np.asarray(x, dtype=float))
        return np.column_stack([X, np.ones(len(X))]) if self.fit_intercept else X

    def score_means(self, x):
        return self.means @ self.design(x)[0]

    def score_variances(self, x):
        row = self.design(x)[0]
        return np.array([row @ logistic.solve(precision, row) for precision in self.precisions])

    def best(self, scores):
        return int(self.rng.choice(np.flatnonzero(scores == scores.max())))

    def update(self, arm, reward, x):
        """Learn one row, or a batch as one joint update for each arm."""
        arms, rewards, X = np.atleast_1d(arm), np.atleast_1d(reward).astype(float), self.design(x)
        if self.buffer is None:
            self._stream(arms, rewards, X)
        else:
            self.buffer.extend(zip(arms, rewards, X, strict=True))
            self._refit(*map(np.array, zip(*self.buffer, strict=True)))

    def _stream(self, arms, rewards, X):
        if self.discount < 1:
            self._forget(self.discount ** len(arms))
        weights = self.discount ** np.arange(len(arms))[::-1]
        for k in np.unique(arms):
            own = arms == k
            self.means[k], self.precisions[k] = logistic.laplace_update(
                X[own], rewards[own], self.means[k], self.precisions[k], weights[own]
            )

    def _forget(self, kept):
        for k in range(self.n_arms):
            information = kept * logistic.times(self.precisions[k], self.means[k])
            self.precisions[k] = kept * self.precisions[k] + (1 - kept) * self.prior[1]
            self.means[k] = logistic.solve(self.precisions[k], information)

    def _refit(self, arms, rewards, X):
        weights = self.discount ** np.arange(len(arms))[::-1]
        for k in range(self.n_arms):
            own = arms == k
            self.means[k], self.precisions[k] = self.fit(X[own], rewards[own], weights[own])

    def _fit_exactly(self, X, y, weights):
        return logistic.laplace_update(X, y, *self.prior, weights)

    def _fit_with_sklearn(self, X, y, weights):
        if len(np.unique(y)) < 2:  # scikit-learn refuses a single class
            return self._fit_exactly(X, y, weights)
        model = LogisticRegression(C=1 / self.lambda_, fit_intercept=False)
        mean = model.fit(X, y, sample_weight=weights if self.discount < 1 else None).coef_[0]
        return mean, logistic.precision_at(mean, X, self.prior[1], weights)


class Thompson(LogisticPolicy):
    def __init__(self, n_arms, n_features, *, alpha=1.0, **model):
        super().__init__(n_arms, n_features, **model)
        self.alpha = alpha

    def choose(self, x):
        deviations = np.sqrt(self.alpha * self.score_variances(x))
        return self.best(self.rng.normal(self.score_means(x), deviations))


class EGreedy(LogisticPolicy):
    def __init__(self, n_arms, n_features, *, epsilon=0.1, **model):
        super().__init__(n_arms, n_features, **model)
        self.epsilon = epsilon

    def choose(self, x):
        arm = self.best(self.score_means(x))
        if self.n_arms > 1 and self.rng.random() < self.epsilon:
            return int(self.rng.choice(np.delete(np.arange(self.n_arms), arm)))
        return arm
