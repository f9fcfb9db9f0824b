"""Propensities and off-policy estimates, the plain way."""

import numpy as np


def argmax_chances(distributions):
    """The chance that each of several continuous SciPy distributions gives the highest draw."""
    quantiles = (np.arange(4000) + 0.5) / 4000
    chances = []
    for own in distributions:
        draws = own.ppf(quantiles)
        others = [other.cdf(draws) for other in distributions if other is not own]
        chances.append(np.prod(others, axis=0).mean())
    return np.array(chances)


def off_policy_values(chances, arms, rewards, propensities, predictions):
    """`chances` and `predictions` are rows × arms."""
    rows = np.arange(len(arms))
    weights = chances[rows, arms] / propensities
    corrections = weights * (rewards - predictions[rows, arms])
    return {
        "ips": np.mean(weights * rewards),
        "snips": np.sum(weights * rewards) / np.sum(weights),
        "dr": np.mean(np.sum(chances * predictions, axis=1) + corrections),
        "effective_sample_size": weights.sum() ** 2 / np.sum(weights**2),
    }
