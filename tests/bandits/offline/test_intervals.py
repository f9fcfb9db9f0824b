"""Intervals cover, and doubts are voiced, on the logs that services really write."""

import numpy as np
import pytest
from scipy.special import expit

import fastbandit as fb

METHODS = pytest.mark.parametrize("method", ["dr", "ips", "snips", "replay"])
ignore_few_rows = pytest.mark.filterwarnings("ignore:.*half of the estimate")


@METHODS
@pytest.mark.parametrize("unseen_pays", [0.0, 1.0])
def test_an_arm_that_the_logger_never_plays_may_pay_anything(method, unseen_pays):
    rng = np.random.default_rng(0)
    arms, rewards = rng.integers(3, size=4000), rng.random(4000) < 0.4
    with pytest.warns(UserWarning, match="cannot speak for 2"):
        estimate = fb.evaluate(fb.Uniform(4), None, arms, rewards, 1 / 3, method=method)
    assert estimate.unsupported == pytest.approx(0.25, abs=0.02)
    assert estimate.low < 0.75 * 0.4 + 0.25 * unseen_pays < estimate.high < estimate.low + 0.32


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("logger", [fb.LogisticUCB, fb.ThompsonSamplingLR, fb.EGreedyLR])
def test_uniform_play_is_covered_from_the_log_of_a_learning_policy(logger):
    covered = []
    for seed in range(10):
        rng, policy, log = np.random.default_rng(seed), logger(4, seed=seed), []
        X = rng.normal(size=(1000, 3))
        means = expit(2 * X @ rng.normal(size=(3, 4)) - 1)
        for x, paid in zip(X, rng.random(means.shape) < means, strict=True):
            arm, propensity = policy.decide(x)
            policy.update(arm, paid[arm], x)
            log.append((arm, paid[arm], propensity))
        row = fb.evaluate({"u": fb.Uniform(4)}, X, *zip(*log, strict=True)).iloc[0]
        gain = means.mean() - means[np.arange(1000), [arm for arm, *_ in log]].mean()
        covered += [
            row.low < means.mean() < row.high,
            row.vs_logger_low < gain < row.vs_logger_high,
        ]
    assert np.mean(covered) >= 0.9


@ignore_few_rows
def test_chance_is_not_taken_for_missing_overlap():
    for seed in range(200):  # about five rows match
        arms = np.append(0, np.random.default_rng(seed).integers(50, size=200))
        assert not fb.evaluate([0] * 201, None, arms, arms % 2, 0.02, method="ips").unsupported


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_rarely_shown_arms_are_predicted_at_the_mean_of_the_log():
    rng, shown = np.random.default_rng(0), np.geomspace(1, 0.001, 30)
    shown, values = shown / shown.sum(), []
    for _ in range(10):
        X, arms = rng.integers(2, size=(3000, 6)), rng.choice(30, 3000, p=shown)
        log = X, arms, rng.random(3000) < 0.005, shown[arms]
        values.append(fb.evaluate(fb.Uniform(30), *log).value)
    assert 0.001 < np.median(values) < 0.01


def test_features_that_say_nothing_do_not_widen_the_interval():
    rng = np.random.default_rng(0)
    X, (chosen, arms) = rng.normal(size=(3000, 30)), rng.integers(20, size=(2, 3000))
    log = chosen, X, arms, rng.normal(size=3000), 1 / 20
    errors = [fb.evaluate(*log, method=method).standard_error for method in ("dr", "snips")]
    assert errors[0] < 1.1 * errors[1]


@ignore_few_rows
def test_rankings_cover_when_a_visitor_clicks_all_or_nothing():
    covered, chosen = [], np.tile([0, 1, 2], (500, 1))
    for seed in range(200):
        rng = np.random.default_rng(seed)
        arms = rng.random((500, 4)).argsort()[:, :3]
        rewards = (rng.random((500, 1)) < 0.3) & (arms != 2)
        estimate = fb.evaluate(chosen, None, arms, rewards, 0.75, method="snips")
        covered.append(estimate.low < 0.2 < estimate.high < estimate.low + 0.08)
    assert np.mean(covered) >= 0.92


def test_pairing_tells_close_policies_apart():
    rng = np.random.default_rng(0)
    arms, first = rng.integers(2, size=8000), np.zeros(8000, int)
    rewards, second = rng.random(8000) < 0.6 - 0.4 * arms, (np.arange(8000) % 20 == 0).astype(int)
    table = fb.evaluate({"first": first, "second": second}, None, arms, rewards, 0.5)
    assert table.loc["second", "high"] > table.loc["first", "low"]
    assert table.loc["second", "vs_best_low"] < -0.02 < table.loc["second", "vs_best_high"] < 0


@METHODS
def test_it_says_when_a_few_rows_carry_the_estimate(method):
    arms, revenue = np.arange(4000) % 2, np.where(np.arange(4000) % 10, 0.0, 20.0)
    assert fb.evaluate([0] * 4000, None, arms, revenue, 0.5, method=method).carrying_rows == 200
    revenue[:6] = 9000
    with pytest.warns(UserWarning, match="rests on 2 of 4,000 rows"):
        fb.evaluate([0] * 4000, None, arms, revenue + 5, 0.5, method=method)


def test_it_says_when_the_propensities_cannot_be_right():
    with pytest.warns(UserWarning, match="average 5, not 1"):
        fb.evaluate(fb.Uniform(2), None, [0, 1] * 50, [1, 0] * 50, 0.1)
