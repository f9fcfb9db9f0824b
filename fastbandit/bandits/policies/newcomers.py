"""The state that an arm starts in when it joins arms that have learnt something.

It is believed to be one more arm like the others: at their mean, with their spread as its
uncertainty. A few arms cannot show that spread, so one made-up arm counts among them, whose score
is about one prior deviation away. It then gets a fair share of the traffic, and is found if better.

Each function takes the others' models, arms × one arm's state, and the index of any arm whose mean
is to be taken in place of theirs.
"""

import numpy as np

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.kernels.bandits.models import counts, diagonal, full
from fastbandit.kernels.bandits.traits import traits_of


def of_weights(blueprint: Blueprint, arms: np.ndarray, like: int | None) -> np.ndarray:
    """For a normal posterior. What follows it in the state, such as the noise, is the average."""
    n_dims, prior_variance = blueprint.n_dims, 1 / blueprint.lambda_
    form = full if blueprint.form.covariance == "full" else diagonal
    means, factors = form.moments(arms, n_dims)
    rest = arms[:, form.size(n_dims) :]
    parts = blueprint.form.slices(n_dims)
    # A posterior is kept at unit noise.
    noise = arms[:, parts["noise"]].mean() if blueprint.form.learns_noise else 1.0
    reach = traits_of(blueprint.rule.score).reach(blueprint.rule_settings, len(arms))
    offsets = (means - means.mean(axis=0)) * np.sqrt(max(reach, 1.0) / noise)
    if form is full:
        offsets = offsets.clip(-1e3 * prior_variance**0.5, 1e3 * prior_variance**0.5)  # for `eigh`
        spread = offsets.T @ offsets + np.tensordot(factors, factors, ((0, 2), (0, 2)))
        variances, axes = np.linalg.eigh(spread)
    else:
        variances = np.square(offsets).sum(axis=0) + np.square(factors).sum(axis=0)
    variances = (np.maximum(variances, 0.0) + prior_variance / n_dims) / len(arms)
    variances = np.minimum(variances, prior_variance)  # evidence cannot be negative
    mean = means.mean(axis=0) if like is None else means[like]
    posterior = form.state_of(mean, axes * np.sqrt(variances) if form is full else variances)
    return np.append(posterior, _average(rest))


def of_counts(arms: np.ndarray, like: int | None, bounded: bool) -> np.ndarray | None:
    """For the counting model, as made-up pulls: one, unless rewards are `bounded` by 0 and 1.

    Returns None if there is nothing to start from.
    """
    played = arms[arms[:, counts.PULLS] > 0]
    if not len(played) or (like is not None and not arms[like, counts.PULLS]):
        return None
    means, pulls = played[:, counts.MEAN], played[:, counts.PULLS]
    mean, n_made_up = means.mean() if like is None else arms[like, counts.MEAN], 1.0
    if bounded:
        rates = (played[:, counts.SUM] + 1) / (pulls + 2)
        of_one = rates.mean() * (1 - rates.mean())  # the variance of one reward
        # The made-up arm is one unit of log odds away.
        squares = len(rates) * rates.var() + np.sum(of_one / (pulls + 2)) + of_one**2
        n_made_up = of_one * len(rates) / squares
    return np.append(counts.state_of(mean, n_made_up), _average(played[:, counts.FIELDS :]))


def _average(columns: np.ndarray) -> np.ndarray:
    """Exact where all arms hold the same number, as they do for the rewards' range."""
    return columns[0] + (columns - columns[0]).mean(axis=0)
