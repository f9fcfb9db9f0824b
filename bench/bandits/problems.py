"""The problems on which defaults are chosen, and the others on which they are checked."""

import functools

import numpy as np
from scipy.special import expit
from sklearn import datasets
from sklearn.preprocessing import scale

import fastbandit as fb
from bench.data import available


def tuning(folder):
    yield "10 arms, 10 features", fb.ContextualMAB.random(10, 10, scale=0.5, contexts="normal")
    yield "5 arms, correlated", fb.ContextualMAB.random(5, 10, scale=0.5, contexts=_correlated(10))
    yield "5% click rate", fb.ContextualMAB.random(5, 8, intercepts=-3.3)
    yield "two-arm experiment", fb.ContextualMAB()
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits, 0 to 1", fb.DatasetBandit(X / 16, y)
    yield from _tables(folder, raw=["mushroom", "wine"], standardised=["wdbc", "waveform"])
    yield "revenue, 5% buy", _revenue(n_arms=5, n_features=4, log_odds=-3.3, tail=1.0)
    yield "minutes, normal noise", fb.LinearBandit.random(5, 5, intercepts=30, contexts="normal")


def checking(folder):
    yield "20 arms, 5 features", fb.ContextualMAB.random(20, 5, scale=2)
    yield "3 arms, 50 features", fb.ContextualMAB.random(3, 50, scale=0.3, contexts="normal")
    yield (
        "2% click rate",
        fb.ContextualMAB.random(3, 4, contexts="normal", scale=0.5, intercepts=-4.3),
    )
    yield "curved rewards", fb.CustomBandit(_curved, 4, 6)
    yield "iris, unscaled", fb.DatasetBandit(*datasets.load_iris(return_X_y=True))
    raw = ["german", "heart-statlog", "zoo"]
    yield from _tables(folder, raw=raw, standardised=["ionosphere", "sonar"])
    yield "revenue, very heavy tail", _revenue(n_arms=3, n_features=2, log_odds=-2.2, tail=1.5)
    yield "cents, much noise", fb.LinearBandit.random(10, 2, scale=300, intercepts=900, noise=300)


def mushroom_bandit(X, poisonous):
    """Riquelme, Tucker and Snoek (2018): eating pays 5, or 5 or −35 at even odds if poisonous."""

    def generate(rng, rounds):
        rows = rng.integers(len(X), size=rounds)
        harm = 40.0 * poisonous[rows, None] * [1, 0]
        return X[rows], [5, 0] - harm / 2, [5, 0] - harm * (rng.random((rounds, 1)) < 0.5)

    return fb.CustomBandit(generate, 2, X.shape[1], reward_range=None)


def _revenue(n_arms, n_features, log_odds, tail):
    generate = functools.partial(_purchases, n_arms, n_features, log_odds, tail)
    return fb.CustomBandit(generate, n_arms, n_features, reward_range=None)


def _purchases(n_arms, n_features, log_odds, tail, rng, rounds):
    """Mostly 0, and otherwise a log-normal basket whose mean is about 30."""
    contexts = rng.normal(size=(rounds, n_features))
    scores = contexts @ rng.normal(0, 0.5, (n_features, n_arms)) + rng.normal(0, 0.5, n_arms)
    chances, baskets = expit(scores + log_odds), 30 * rng.lognormal(0, 0.3, n_arms)
    spent = baskets * rng.lognormal(-(tail**2) / 2, tail, (rounds, 1))
    return contexts, chances * baskets, (rng.random((rounds, 1)) < chances) * spent


def _tables(folder, raw, standardised):
    for name, X, y in available(raw + standardised, folder):
        label = f"{name}, unscaled" if name in raw else f"{name}, standardised"
        yield label, fb.DatasetBandit(X if name in raw else scale(X), y)


def _correlated(n_features):
    rng = np.random.default_rng(0)
    return 0.9 * rng.normal(size=(10_000, 1)) + 0.44 * rng.normal(size=(10_000, n_features))


def _curved(rng, rounds):
    contexts = rng.normal(size=(rounds, 6))
    hidden = np.tanh(contexts @ rng.normal(size=(6, 8)))
    return contexts, expit(hidden @ rng.normal(0, 0.6, size=(8, 4)))
