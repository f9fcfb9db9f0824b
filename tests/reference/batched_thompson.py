"""Streaming Laplace Thompson sampling in float64, on many episodes at once."""

import numpy as np
from scipy.special import expit


def final_regret(
    world,
    rounds,
    episodes,
    *,
    lambda_=1.0,
    alpha=1.0,
    covariance="diagonal",
    fit_intercept=True,
    seed=0,
):
    """Return the final regret of each episode, in a world from `tests.reference.episodes`."""
    rng = np.random.default_rng(seed)
    X, means = world(rng, episodes)
    shape = (episodes, means.shape[1], X.shape[1] + fit_intercept)
    models = {"diagonal": DiagonalModels, "full": FullModels}[covariance](shape, lambda_)
    each, regret = np.arange(episodes), np.zeros(episodes)
    for _ in range(rounds):
        X, means = world(rng, episodes)
        if fit_intercept:
            X = np.column_stack([X, np.ones(episodes)])
        scores, variances = models.predict(X)
        samples = scores + np.sqrt(alpha * variances) * rng.standard_normal(scores.shape)
        is_top = samples == samples.max(axis=1, keepdims=True)
        played = each, np.argmax(is_top + rng.random(scores.shape), axis=1)
        regret += means.max(axis=1) - means[played]
        signs = np.where(rng.random(episodes) < means[played], 1.0, -1.0)
        margins = margins_at_mode(signs * scores[played], variances[played])
        models.learn(played, X, signs * expit(-margins), expit(margins) * expit(-margins))
    return regret


def margins_at_mode(start, variance):
    """Solve z = start + variance·σ(−z), for each element."""
    # The excess is convex below 0 and concave above, so from the point of the root's bracket
    # that is nearest 0, Newton's steps approach the root without ever passing it.
    z = np.clip(0.0, start, start + variance)
    for _ in range(200):
        miss = expit(-z)
        step = (start + variance * miss - z) / (1 + variance * miss * expit(z))
        z = z + step
        if np.all(np.abs(step) <= 1e-9 + 1e-14 * np.abs(start)):
            return z
    raise ArithmeticError("Newton's method did not reach the mode")


class DiagonalModels:
    def __init__(self, shape, lambda_):
        self.means = np.zeros(shape)
        self.precisions = np.full(shape, float(lambda_))

    def predict(self, X):
        scores = np.einsum("ekd,ed->ek", self.means, X)
        return scores, np.einsum("ekd,ed->ek", 1 / self.precisions, X**2)

    def learn(self, played, X, residuals, curvatures):
        self.means[played] += residuals[:, None] * X / self.precisions[played]
        self.precisions[played] += curvatures[:, None] * X**2


class FullModels:
    """Each covariance is kept as S·Sᵀ, which stays positive at any scale of features."""

    def __init__(self, shape, lambda_):
        self.means = np.zeros(shape)
        self.roots = np.tile(np.eye(shape[2]) / np.sqrt(lambda_), (*shape[:2], 1, 1))

    def predict(self, X):
        whitened = (X[:, None, None, :] @ self.roots)[:, :, 0]
        return np.einsum("ekd,ed->ek", self.means, X), np.sum(whitened**2, axis=2)

    def learn(self, played, X, residuals, curvatures):
        roots = self.roots[played]
        whitened = np.einsum("edj,ed->ej", roots, X)
        direction = np.einsum("edj,ej->ed", roots, whitened)
        self.means[played] += residuals[:, None] * direction
        growth = 1 + curvatures * np.sum(whitened**2, axis=1)
        shrink = curvatures / (growth + np.sqrt(growth))  # Potter's update
        self.roots[played] = roots - np.einsum("ed,ej->edj", shrink[:, None] * direction, whitened)
