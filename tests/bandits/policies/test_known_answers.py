import numpy as np
import pytest
from scipy import special, stats
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale

import fastbandit as fb
from tests.reference import batched_thompson, episodes

PUBLISHED = {"approximation": "laplace", "fit_intercept": False}


def final_regret(*arguments, **options):
    return fb.simulate(*arguments, **options).final_regret.iloc[:, 0].to_numpy()


def assert_mean(sample, expected, error=0.0):
    assert abs(sample.mean() - expected) < 3.5 * np.hypot(stats.sem(sample), error)


@pytest.mark.parametrize(
    ("policy", "count", "expected", "error"),
    [
        (fb.ThompsonSamplingLR(alpha=1, **PUBLISHED), 20_000, 11.3, 0.1),
        (fb.ThompsonSamplingLR(alpha=1, buffer_size=400, **PUBLISHED), 400, 21.9, 0.5),
        (fb.ThompsonSamplingLR(alpha=5, lambda_=5, buffer_size=400, **PUBLISHED), 400, 48.0, 0.3),
        (fb.EGreedyLR(epsilon=0.1, buffer_size=400, **PUBLISHED), 400, 22.0, 0.5),
    ],
    ids=repr,
)
def test_two_arm_experiment(policy, count, expected, error):
    assert_mean(final_regret(policy, fb.ContextualMAB(), 2000, count), expected, error)


def test_explore_then_commit_has_its_closed_form():
    expected = 50 * 0.2 + 900 * 0.2 * stats.norm.cdf(-0.2 * 5)
    assert expected == pytest.approx(38.558, abs=1e-3)
    policy, env = fb.ExploreThenCommit(pulls=50), fb.GaussianBandit([0.0, 0.2])
    assert_mean(final_regret(policy, env, 1000, 50_000), expected)


@pytest.mark.parametrize("policy", [fb.BetaTS(), fb.KLUCB()], ids=repr)
def test_regret_grows_at_the_lai_robbins_slope(policy):
    worse = np.array([0.05, 0.15])
    divergence = special.rel_entr(worse, 0.8) + special.rel_entr(1 - worse, 0.2)
    regret = fb.simulate(policy, fb.BernoulliBandit([*worse, 0.8]), 200_000, 320).regret.iloc[:, 0]
    slope = (regret[200_000] - regret[4000]) / np.log(50)
    assert slope == pytest.approx(np.sum((0.8 - worse) / divergence), rel=0.2)


def _wide_scales():
    rng, sizes = np.random.default_rng(0), np.logspace(-6, 6, 5)
    weights, rows = rng.normal(size=(3, 5)) / sizes, rng.normal(size=(1000, 5)) * sizes
    return fb.ContextualMAB(weights, contexts=rows), episodes.logistic_world(weights, 0.0, rows)


def _dataset(X, y):
    return fb.DatasetBandit(X, y), episodes.dataset_world(X, y)


HARD_WORLDS = {
    "wine": _dataset(*load_wine(return_X_y=True)),
    "wdbc": _dataset(*load_breast_cancer(return_X_y=True)),
    "1e-6 to 1e6": _wide_scales(),
    "rare rewards": (
        fb.ContextualMAB(intercepts=[-6.9, -6.2]),
        episodes.logistic_world(intercepts=np.array([-6.9, -6.2])),
    ),
}


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("name", HARD_WORLDS)
def test_regret_agrees_with_the_twin_on_hard_data(name, covariance):
    (env, world), rounds = HARD_WORLDS[name], 3000 if name == "rare rewards" else 600
    twin = batched_thompson.final_regret(world, rounds, 100, covariance=covariance)
    policy = fb.ThompsonSamplingLR(alpha=1, covariance=covariance, approximation="laplace")
    assert_mean(final_regret(policy, env, rounds, 500), twin.mean(), stats.sem(twin))


@pytest.mark.parametrize("factor", [1e6, 1e-6, 1e40])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_default_learns_at_any_scale(factor, fit_intercept):
    policy = fb.ThompsonSamplingLR(fit_intercept=fit_intercept)
    rng = np.random.default_rng(0)
    weights, rows = rng.normal(size=(5, 8)), rng.random((2000, 8)) - 0.5
    X, y = load_wine(return_X_y=True)
    for world in (
        lambda size: fb.ContextualMAB(weights / size, contexts=rows * size),
        lambda size: fb.DatasetBandit(X * size, y),
        lambda size: fb.DatasetBandit(scale(X) * size, y),
    ):
        usual, scaled = (final_regret(policy, world(size), 1000, 64) for size in (1.0, factor))
        assert scaled.mean() < 1.6 * usual.mean()


def test_the_default_learns_from_features_far_from_zero():
    X, y = load_wine(return_X_y=True)
    usual, offset = (
        final_regret(fb.ThompsonSamplingLR(), fb.DatasetBandit(scale(X) + shift, y), 1000, 64)
        for shift in (0.0, 1e9)
    )
    assert offset.mean() < 1.6 * usual.mean()


def test_ten_million_rounds_keep_their_precision():
    policy = fb.ThompsonSamplingLR(alpha=1, **PUBLISHED)
    episode = fb.simulate({"a": policy}, fb.ContextualMAB(), 10**7, 1).episode("a")
    for arm, slope in enumerate((1.6, 0.4)):
        x = episode.contexts[episode.arms == arm, 0]
        information = np.sum(x**2 * special.expit(slope * x) * special.expit(-slope * x))
        assert 1 / episode.posteriors.variance[-1, arm, 0] == pytest.approx(information, rel=0.003)
        assert abs(episode.posteriors.mean[-1, arm, 0] - slope) < 5 / np.sqrt(information)
    assert episode.regret[10**6 :].sum() < 1
