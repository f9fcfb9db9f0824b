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
    """`chances` and `predictions` are rows × arms. The others may be rows × k, for rankings."""
    weights, earned, corrections = [], [], []
    for row, shown in enumerate(zip(arms, rewards, propensities, strict=True)):
        for arm, reward, propensity in zip(*map(np.atleast_1d, shown), strict=True):
            weights.append(chances[row, arm] / propensity)
            earned.append(weights[-1] * reward)
            corrections.append(weights[-1] * (reward - predictions[row, arm]))
    return {
        "ips": np.mean(earned),
        "snips": np.sum(earned) / np.sum(weights),
        "dr": np.sum(chances * predictions) / len(weights) + np.mean(corrections),
        "effective_sample_size": np.mean(weights) ** 2 / np.mean(np.square(weights)) * len(arms),
    }
