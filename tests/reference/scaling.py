"""A posterior carried over to a shrunk feature, the plain way."""

import numpy as np


def rescaled(mean, precision, ratios, lambda_):
    """The same evidence about features times `ratios`, under the same prior on their weights."""
    prior = lambda_ * np.eye(len(mean))
    new = prior + np.outer(ratios, ratios) * (precision - prior)
    return np.linalg.solve(new, ratios * (precision @ mean)), new
