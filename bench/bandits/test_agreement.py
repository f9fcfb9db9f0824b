"""Checks too slow for the test suite, or that need a peer."""

import functools
import math

import numba
import numpy as np
import pytest
from mabwiser.mab import LearningPolicy
from scipy import stats

import fastbandit as fb
from bench.bandits.peers import MABWiser

WORLD = fb.ContextualMAB(np.random.default_rng(0).normal(size=(3, 2)) * 2, intercepts=[0, -1, 0.5])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (fb.LinUCB(alpha=4, lambda_=2, rescale=False), LearningPolicy.LinUCB(alpha=2, l2_lambda=2)),
        (fb.UCB1(alpha=0.25), LearningPolicy.UCB1(alpha=0.5)),
    ],
)
def test_mabwiser_makes_the_same_choices(ours, theirs):
    episode = fb.simulate({"ours": ours}, WORLD, 300, 1).episode("ours")
    peer = MABWiser(theirs, WORLD, 0, contextual=isinstance(ours, fb.LinUCB))
    for turn, x in enumerate(episode.contexts):
        # MABWiser starts an untried arm differently, so compare once each has been played.
        if len(set(episode.arms[:turn])) == 3:
            bounds = peer.bandit.predict_expectations(peer.row(x))
            assert bounds[episode.arms[turn]] == pytest.approx(max(bounds.values()), abs=1e-4)
        peer.update(int(episode.arms[turn]), episode.rewards[turn], x)
    assert len(set(episode.arms[:50])) == 3


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (fb.LinTS(alpha=0.25, rescale=False), LearningPolicy.LinTS(alpha=0.5)),
        (fb.BetaTS(), LearningPolicy.ThompsonSampling()),
        (fb.EGreedy(epsilon=0.4), LearningPolicy.EpsilonGreedy(epsilon=0.6)),  # of all three arms
        (fb.Uniform(), LearningPolicy.Random()),
    ],
)
def test_mabwiser_has_the_same_regret(ours, theirs):
    peer = functools.partial(MABWiser, theirs, WORLD, contextual=isinstance(ours, fb.LinTS))
    regret = fb.simulate({"ours": ours, "peer": peer}, WORLD, 150, 60).final_regret
    assert stats.ttest_rel(regret["ours"], regret["peer"]).pvalue > 0.001


@numba.njit
def plain_two_arm_regret(rounds, rng):
    """Streaming Laplace Thompson sampling in scalar float64, compiled only to last the distance."""
    slopes, means, precisions = np.array([1.6, 0.4]), np.zeros(2), np.ones(2)
    regret = 0.0
    for _ in range(rounds):
        x = rng.random() - 0.5
        first = x * (means[0] + rng.standard_normal() / math.sqrt(precisions[0]))
        arm = int(x * (means[1] + rng.standard_normal() / math.sqrt(precisions[1])) > first)
        chance = 1 / (1 + math.exp(-slopes[arm] * x))
        regret += max(1 / (1 + math.exp(-slopes[1 - arm] * x)) - chance, 0.0)
        reward, weight, step = rng.random() < chance, means[arm], 1.0
        while abs(step) > 1e-6:
            p = 1 / (1 + math.exp(-weight * x))
            curvature = precisions[arm] + x * x * p * (1 - p)
            step = (x * (reward - p) - precisions[arm] * (weight - means[arm])) / curvature
            weight += step
        means[arm], precisions[arm] = weight, curvature
    return regret


def test_regret_over_ten_million_rounds_is_that_of_plain_code():
    rng = np.random.default_rng(0)
    plain = [plain_two_arm_regret(10**7, rng) for _ in range(24)]
    policy = fb.ThompsonSamplingLR(alpha=1, approximation="laplace", fit_intercept=False)
    ours = fb.simulate(policy, fb.ContextualMAB(), 10**7, 48).final_regret.iloc[:, 0]
    assert stats.ttest_ind(np.log(ours), np.log(plain)).pvalue > 0.001


def test_counts_and_beta_draws_hold_to_a_hundred_million_rounds():
    study = fb.simulate(fb.BetaTS(), fb.BernoulliBandit([0.5, 0.49]), 10**8, 16)
    # Lai and Robbins allow 50·ln t; stalled counts or coarse draws would cost thousands.
    assert 100 < study.final_regret.mean().item() < 50 * math.log(10**8)
    assert study.summary()["late_best_rate"].item() > 0.9999
