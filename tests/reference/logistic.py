"""Bayesian logistic regression by Laplace's approximation, in plain float64.

Labels `y` are 0 or 1. A `precision` is a vector (diagonal form) or a matrix (full form).
`weights` says how much each row counts. An intercept is a column of ones in `X`.
"""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit


def as_matrix(precision):
    return np.diag(precision) if precision.ndim == 1 else precision


def times(precision, vector):
    return precision * vector if precision.ndim == 1 else precision @ vector


def solve(precision, vector):
    if precision.ndim == 1:
        return vector / precision
    # A unit diagonal keeps columns of very different sizes from costing accuracy.
    scale = np.sqrt(np.diag(precision))
    return np.linalg.solve(precision / np.outer(scale, scale), vector / scale) / scale


def loss(w, X, y, mean, precision, weights=1.0):
    margins = (2.0 * y - 1.0) * (X @ w)
    penalty = 0.5 * (w - mean) @ times(precision, w - mean)
    return penalty + np.sum(weights * np.logaddexp(0.0, -margins))


def gradient(w, X, y, mean, precision, weights=1.0):
    signs = 2.0 * y - 1.0
    return times(precision, w - mean) - X.T @ (weights * signs * expit(-signs * (X @ w)))


def precision_at(w, X, precision, weights=1.0):
    """Add the rows' curvature at `w` to `precision`, keeping its form."""
    scores = X @ w
    curvature = weights * expit(scores) * expit(-scores)
    if precision.ndim == 1:
        return precision + curvature @ X**2
    return precision + (X.T * curvature) @ X


def lbfgs_mode(X, y, mean, precision, weights=1.0, **options):
    """Minimise the loss the usual way. It stops early on unscaled or separable data."""
    problem = (X, y, mean, precision, weights)
    return minimize(loss, mean, problem, "L-BFGS-B", gradient, options=options).x


def newton_polish(w, X, y, mean, precision, weights=1.0):
    """Go on from `w` to the mode, to within rounding."""
    problem = (X, y, mean, precision, weights)
    for _ in range(500):
        value, slope = loss(w, *problem), gradient(w, *problem)
        step = solve(precision_at(w, X, as_matrix(precision), weights), slope)
        if slope @ step <= 1e-14 * value:
            return w - step
        while loss(w - step, *problem) > value * (1 + 1e-12):
            step = step / 2
        w = w - step
    raise ArithmeticError("Newton's method did not reach the mode")


def single_row_mode(x, y, mean, precision, weight=1.0):
    """Find the mode for one row, which lies on a line from `mean`, as a bracketed root."""
    sign = 2.0 * y - 1.0
    direction = sign * solve(precision, x)
    margin, variance = sign * (x @ mean), sign * (x @ direction)

    def excess(length):
        return length - weight * expit(-margin - length * variance)

    return mean + direction * brentq(excess, 0.0, weight, xtol=1e-300, rtol=1e-15, maxiter=2000)


def mode(X, y, mean, precision, weights=1.0):
    if len(X) == 0:
        return mean
    if len(X) == 1:
        return single_row_mode(X[0], y[0], mean, precision, np.ravel(weights)[0])
    start = lbfgs_mode(X, y, mean, precision, weights)
    return newton_polish(start, X, y, mean, precision, weights)


def laplace_update(X, y, mean, precision, weights=1.0):
    """Return the mean and precision after learning a batch of rows."""
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    mean = mode(X, y, mean, precision, weights)
    return mean, precision_at(mean, X, precision, weights)


def centred_precision(precision, share=1 / 8):
    """Keep the diagonal, and the correlations due to large means. The intercept is last."""
    row, total = precision[-1], precision[-1, -1]
    kept = np.where(row**2 > share * total * np.diag(precision), row, 0.0)
    result = np.outer(kept, kept) / total
    np.fill_diagonal(result, np.diag(precision))
    return result


def prior(n_weights, lambda_=1.0, covariance="diagonal"):
    """Return the mean and precision before any data."""
    unit = {"diagonal": np.ones, "full": np.eye}[covariance](n_weights)
    return np.zeros(n_weights), lambda_ * unit
