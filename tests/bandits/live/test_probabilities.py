"""Thompson sampling's propensities, against known answers and plain integration."""

import numpy as np
import pytest
from scipy import stats

import fastbandit as fb
from tests.reference.live import argmax_chances


def chances_given(policy, means, variances):
    policy.expected([0.0])
    predictions = np.concatenate([means, variances, means], dtype=float).reshape(1, -1, 1)
    return policy._live.chances(predictions, 1)[0]


def normal_chances(means, deviations):
    return chances_given(fb.LinTS(len(means), alpha=1.0), means, np.square(deviations))


def beta_chances(successes, failures, prior):
    pulls = np.maximum(np.add(successes, failures), 1e-30)
    return chances_given(fb.BetaTS(len(pulls), prior=prior), successes / pulls, 1 / pulls)


@pytest.mark.parametrize("gap", [0, 0.3, 2, 4, 6])
@pytest.mark.parametrize("ratio", [1, 0.3, 1e-3, 1e-9, 0])
def test_two_normals_give_the_known_chance_however_small(gap, ratio):
    for deviations in ([1, ratio], [ratio, 1]):
        exact = stats.norm.cdf(-gap / np.hypot(1, ratio))
        assert normal_chances([5, 5 + gap], deviations)[0] == pytest.approx(exact, 0.01, 1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_normals_of_any_widths(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 15)
    means, deviations = rng.normal(size=count), 10 ** rng.uniform(-seed / 2, 1, count)
    exact = argmax_chances(list(map(stats.norm, means, deviations)))
    assert normal_chances(means, deviations) == pytest.approx(exact, abs=5e-4)


def test_one_wide_normal_among_very_many():
    count, quantiles = 20_000, stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    exact = np.mean(stats.norm.cdf(3 + 2 * quantiles) ** count)
    chances = normal_chances(np.append(3, np.zeros(count)), np.append(2, np.ones(count)))
    assert chances[0] == pytest.approx(exact, abs=5e-4)


def test_certain_scores_share_their_ties():
    assert normal_chances([1, 1, 0], [0, 0, 0]).tolist() == [0.5, 0.5, 0]
    assert normal_chances([1, 1, 1], [0, 0, 1]) == pytest.approx([0.25, 0.25, 0.5], abs=1e-6)
    assert normal_chances([1e30, 1e30, -1e30], [1, 2, 1]) == pytest.approx([0.5, 0.5, 0])
    assert normal_chances([0, 12], [1, 1])[0] > 0


@pytest.mark.parametrize("prior", [(1, 1), (0.25, 0.25), (3, 200)])
@pytest.mark.parametrize(
    ("successes", "failures"),
    [
        ([0, 0, 1], [0, 1, 0]),
        ([3, 0, 40, 0], [50, 9, 900, 0]),
        ([0, 2, 1], [1e6, 1e6, 1e5]),
        ([1e3, 1e4], [0, 3]),
        ([1e9, 1e9 + 3e4, 1], [9e9, 9e9, 9]),
    ],
)
def test_betas(successes, failures, prior):
    posteriors = map(stats.beta, np.add(successes, prior[0]), np.add(failures, prior[1]))
    exact = argmax_chances(list(posteriors))
    assert beta_chances(successes, failures, prior) == pytest.approx(exact, abs=5e-4)
