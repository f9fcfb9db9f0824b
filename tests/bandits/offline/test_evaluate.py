"""Off-policy estimates: their arithmetic, and the coverage of their intervals."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax

import fastbandit as fb
from tests.reference.live import off_policy_values

pytestmark = pytest.mark.filterwarnings("ignore:.*half of the estimate")
WEIGHTS = np.array([[2.0, -2.0, 0.0], [0.0, 1.0, -1.0]])


def logged(seed, n_rows, base=0.0):
    """Contexts, arms, rewards and propensities, under a policy that prefers poor arms."""
    rng = np.random.default_rng(seed)
    X, rows = rng.uniform(-1, 1, (n_rows, 2)), np.arange(n_rows)
    chances = softmax(-0.4 * X @ WEIGHTS, axis=1)
    arms = (chances.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
    rewards = rng.random(n_rows) < expit(X @ WEIGHTS + base)[rows, arms]
    return X, arms, rewards.astype(float), chances[rows, arms]


@pytest.fixture
def policy():
    policy, (X, arms, rewards, _) = fb.ThompsonSamplingLR(3, seed=0), logged(999, 100)
    policy.update(arms, rewards, X)
    return policy


def test_the_arithmetic(policy):
    log, predictions = logged(0, 500), np.random.default_rng(0).random((500, 3))
    plain = off_policy_values(policy.probabilities(log[0]), *log[1:], predictions)
    for method in ("ips", "snips", "dr"):
        given = predictions if method == "dr" else None
        estimate = fb.evaluate(policy, *log, method=method, predictions=given)
        assert estimate.low < estimate.value == pytest.approx(plain[method], rel=1e-12)
        assert estimate.effective_sample_size == pytest.approx(plain["effective_sample_size"])


@pytest.mark.parametrize("base", [0.0, -6.0])
@pytest.mark.parametrize("method", ["ips", "snips", "dr"])
def test_intervals_cover_the_truth_also_when_rewards_are_rare(policy, method, base):
    X = logged(1000, 50_000)[0]
    truth = np.sum(policy.probabilities(X) * expit(X @ WEIGHTS + base), axis=1).mean()
    estimates = [
        fb.evaluate(policy, *logged(seed, 800, base), method=method) for seed in range(150)
    ]
    values = np.array([estimate.value for estimate in estimates])
    assert np.mean([estimate.low <= truth <= estimate.high for estimate in estimates]) >= 0.92
    assert abs(values.mean() - truth) < 3.5 * values.std() / np.sqrt(150)
    widths = [estimate.high - estimate.low for estimate in estimates]
    assert np.mean(widths) < (5.2 if base == 0 else 10) * values.std()


def test_replay_earns_what_a_learning_policy_would():
    policy = fb.ThompsonSamplingLR(3)
    estimates = [fb.evaluate(policy, *logged(seed, 3000), method="replay") for seed in range(40)]
    rounds = int(np.mean([estimate.effective_sample_size for estimate in estimates]))
    earned = []
    for seed in range(40):
        live, rng = policy.replace(seed=seed), np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (rounds, 2))
        for x, paid in zip(X, rng.random((rounds, 3)) < expit(X @ WEIGHTS), strict=True):
            arm = live.choose(x)
            live.update(arm, paid[arm], x)
            earned.append(paid[arm])
    assert np.mean([estimate.value for estimate in estimates]) == pytest.approx(
        np.mean(earned), abs=0.015
    )
    assert policy.n_updates == 0


@pytest.mark.parametrize("method", ["dr", "ips", "snips", "replay"])
def test_the_policy_is_left_alone_and_any_input_serves(policy, method):
    twin, (X, *rest) = copy.copy(policy), logged(0, 300)
    estimate = fb.evaluate(policy, X, *rest, method=method)
    assert fb.evaluate(policy, pd.DataFrame(X), *map(pd.Series, rest), method=method) == estimate
    spread = fb.evaluate(policy, sparse.csr_array(X), *rest, method=method)
    assert spread.value == pytest.approx(estimate.value, abs=0.02)
    assert np.array_equal(policy.decide(X), twin.decide(X))


@pytest.mark.parametrize("method", ["dr", "ips", "snips", "replay"])
def test_no_contexts_and_a_removed_arm(method):
    rng, policy = np.random.default_rng(0), fb.Uniform(["a", "b", "c"])
    policy.remove_arm("c")
    arms = rng.choice(["a", "b", "c"], 4000)
    rewards = rng.normal(10.0 * (arms == "a") + 50 * (arms == "c"))
    estimate = fb.evaluate(policy, None, arms, rewards, 1 / 3, method=method)
    assert estimate.low < 5 < estimate.high < estimate.low + 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"propensities": np.zeros(50)}, "above 0 and at most 1, got 0 in row 0"),
        ({"propensities": 30}, "at most 1"),
        ({"propensities": np.ones(49)}, "50 rewards, but 49 propensities"),
        ({"contexts": np.ones((49, 2))}, "50 rewards, but 49 contexts"),
        ({"arms": [7] * 50}, "unknown arm 7"),
        ({"rewards": [np.nan] * 50}, "NaN"),
        ({"rewards": [2] * 50, "method": "replay"}, "rewards from 0 to 1"),
        ({"method": "dm"}, "method must be one of"),
        ({"predictions": np.ones((50, 2))}, "rows × arms"),
        ({"confidence": 95}, "confidence must be at most 1"),
    ],
)
def test_errors_name_the_cause(policy, change, message):
    log = dict(zip(("contexts", "arms", "rewards", "propensities"), logged(0, 50), strict=True))
    with pytest.raises(ValueError, match=message):
        fb.evaluate(policy, **(log | change))


def test_a_log_that_never_agrees_with_the_policy_is_refused():
    policy = fb.EGreedy(2, epsilon=0)
    policy.update(0, 1)
    with pytest.raises(ValueError, match="no row in which"):
        fb.evaluate(policy, None, [1, 1, 1], [0, 1, 0], 0.5)
