"""The default logistic policies learn whatever the size of the features."""

import functools

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import fastbandit as fb
from fastbandit.kernels.bandits.models import units
from tests.reference.scaling import rescaled
from tests.reference.streaming import MatchedLogisticModel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 4))
Y = (X @ RNG.normal(0, 2, (4, 3)) + RNG.gumbel(size=(2000, 3))).argmax(axis=1)


def regret(rows, batch_size=1, **options):
    policy, env = fb.ThompsonSamplingLR(**options), fb.DatasetBandit(rows, Y)
    return fb.simulate(policy, env, 500, 16, batch_size=batch_size).final_regret.mean().item()


@pytest.mark.parametrize("options", [{}, {"buffer_size": 200}, {"batch_size": 20}], ids=str)
@pytest.mark.parametrize(
    ("factor", "offset"), [(1e6, 0), (1e-6, 0), (1e45, 0), (1e-45, 0), (1, 1e6)]
)
def test_no_scale_or_offset_costs_much(options, factor, offset):
    assert regret(X * factor + offset, **options) < 1.25 * regret(X, **options)


def test_a_standardised_feature_that_drifts_slowly_is_used_as_given():
    rows = np.linspace(-1.7, 1.7, 3000)[:, None]
    default, plain = (fb.LogisticUCB(1, approximation=one) for one in ("auto", "laplace"))
    for policy in default, plain:
        policy.update(0, rows[:, 0] > 0, rows)
    assert default.expected(rows) == pytest.approx(plain.expected(rows))


def test_late_outliers_do_not_rescale_a_flag():
    policy = fb.ThompsonSamplingLR(2, seed=0)
    flags = np.arange(200) % 2
    policy.update(0, flags, flags[:, None])
    before = policy.expected([1])
    policy.update(1, np.ones(50), np.full((50, 1), 999_999))
    assert policy.expected([1])[0] == before[0] > 0.9


def test_a_huge_new_feature_does_not_drown_the_others():
    policy = fb.ThompsonSamplingLR(2, seed=0)
    arms = np.arange(400) % 2
    policy.update(arms, arms, np.tile([1.0, 0.0], (400, 1)))
    chances = policy.probabilities([[1, 1e6], [1, 1.5]])
    assert chances[0] == pytest.approx(chances[1])
    assert chances[0, 1] > 0.99
    assert [policy.choose([1, 1e6]) for _ in range(20)] == [1] * 20


@pytest.mark.parametrize("options", [{}, {"buffer_size": 50}, {"discount": 0.9}], ids=str)
@pytest.mark.parametrize("batch_size", [1, 10])
def test_a_study_plays_as_the_live_policy_does(options, batch_size):
    rows = np.column_stack([X * [1e6, 1e-6, 1, 0] + [0, 0, 500, 7], (X[:, 3] > 1.5) * 1e6])
    policy = fb.LogisticUCB(3, **options)
    study = fb.simulate({"it": policy}, fb.DatasetBandit(rows, Y), 200, 1, batch_size=batch_size)
    episode = study.episode("it")
    for turns in np.arange(200).reshape(-1, batch_size):
        contexts, arms = episode.contexts[turns], episode.arms[turns]
        assert policy.probabilities(contexts)[range(batch_size), arms].min() > 0
        policy.update(arms, episode.rewards[turns], contexts)
    scores = episode.posteriors.mean[-1] @ np.append(rows[0], 1)
    assert policy.expected(rows[0]) == pytest.approx(1 / (1 + np.exp(-scores)))


def test_a_feature_that_only_grows_does_little_harm():
    def generate(times, rng, rounds):
        x = rng.normal(size=rounds)
        chance = 1 / (1 + np.exp(-x))
        return np.column_stack([x, times]), np.column_stack([chance, 1 - chance])

    regrets = []
    for times in np.linspace(-1.7, 1.7, 2000), np.arange(2000) / 2000, 1.7e9 + 60 * np.arange(2000):
        world = fb.CustomBandit(functools.partial(generate, times), 2, 2)
        regrets.append(
            fb.simulate(fb.ThompsonSamplingLR(), world, 2000, 32).final_regret.mean().item()
        )
    assert max(regrets) < 2 * regrets[0]


SORTED = np.sort(RNG.normal(size=3000))
SORTED_REWARDS = RNG.random(3000) < expit(2 * SORTED)


@pytest.mark.parametrize("options", [{}, {"buffer_size": 3000}], ids=str)
@pytest.mark.parametrize("batch_size", [1, 100, 1500])
@pytest.mark.parametrize(("offset", "factor"), [(500, 100), (0, -100), (0, 1e-4), (1.7e9, 1e5)])
def test_a_sorted_log_teaches_the_true_chances(options, batch_size, offset, factor):
    policy, probes = fb.ThompsonSamplingLR(1, **options), np.array([[-1.5], [0], [1.5]])
    for rows in np.arange(3000).reshape(-1, batch_size):
        policy.update(0, SORTED_REWARDS[rows], offset + factor * SORTED[rows, None])
    assert policy.expected(offset + factor * probes) == pytest.approx(expit(2 * probes), abs=0.05)


@pytest.mark.parametrize(
    "times",
    [
        1.7e9 + 60 * np.arange(3000),
        1.7e9 + 60 * np.arange(3000) + RNG.normal(0, 300, 3000),
        20_000 + np.arange(3000) // 100,
    ],
    ids=["seconds", "out of order", "days"],
)
def test_a_trend_in_time_is_learnt(times):
    def generate(times, rng, rounds):
        x = rng.normal(size=rounds)
        score = x + np.linspace(-3, 3, rounds)
        return np.column_stack([x, times]), expit(np.column_stack([score, -score]))

    worlds = (fb.CustomBandit(functools.partial(generate, t), 2, 2) for t in (times, 0 * times))
    seen, hidden = (fb.simulate(fb.ThompsonSamplingLR(), w, 3000, 32).regret for w in worlds)
    assert seen.iloc[-1].item() < 0.6 * hidden.iloc[-1].item()


@pytest.mark.parametrize(("offset", "factor"), [(1, 0.01), (-0.5, 1e-5)])
def test_a_feature_that_barely_varies_is_learnt(offset, factor):
    assert regret(X * factor + offset) < 1.5 * regret(X)


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_evidence_is_carried_over_as_in_the_twin(covariance):
    rows = X[:400, :3] / 2
    rows[50:, 1] = np.geomspace(1, 1e4, 350)
    policy = fb.LogisticUCB(2, covariance=covariance, lambda_=2.0)
    twin, factors = MatchedLogisticModel(2, 3, 2.0, covariance), np.ones(3)
    for turn, x in enumerate(rows):
        policy.update(turn % 2, Y[turn] > 0, x)
        new = units.transform(policy._live.state[: 3 * units.FIELDS])[1].copy()
        for arm in range(2):
            posterior = twin.means[arm], twin.precisions[arm]
            twin.means[arm], twin.precisions[arm] = rescaled(
                *posterior, np.append(new / factors, 1), 2.0
            )
        factors = new
        twin.update(turn % 2, float(Y[turn] > 0), x * factors)
    assert factors[1] < 1e-3
    means, variances = policy._live.predict(rows[-1:])
    assert np.vstack([means, variances]) == pytest.approx(np.array(twin.predict(x * factors)))


@pytest.mark.parametrize("batch_size", [1, 25])
def test_a_sparse_feature_outgrows_its_scale_as_a_dense_one_does(batch_size):
    rows = np.column_stack([np.arange(600.0) * (RNG.random(600) < 0.5), X[:600, 0] > 1])
    rows[0] = 0
    dense, thin = (fb.LogisticUCB(1, covariance="diagonal", discount=0.99) for _ in range(2))
    for turns in np.arange(600).reshape(-1, batch_size):
        dense.update(0, Y[turns] > 0, rows[turns])
        thin.update(0, Y[turns] > 0, sparse.csr_array(rows[turns]))
    assert thin.expected(rows) == pytest.approx(dense.expected(rows), abs=1e-4)


def test_an_episode_does_not_feel_another_lanes_rescaling():
    def generate(rng, rounds):
        x = rng.normal(size=(rounds, 2)) + [0, rng.choice([0, 0.3, 5])] * np.arange(rounds)[:, None]
        return x, expit(x[:, :1] * [1, -1])

    study = fb.simulate({"it": fb.ThompsonSamplingLR()}, fb.CustomBandit(generate, 2, 2), 300, 8)
    for index in range(8):
        assert study.episode("it", index).regret.sum() == pytest.approx(
            study.final_regret["it"][index]
        )


@pytest.mark.parametrize(
    "burst",
    [1000 + np.arange(40.0), 1e4 * SORTED[::-10], np.tile([998.0, 999.0], 100), np.full(200, 20.0)],
    ids=["rising", "wrong unit", "two codes", "near code"],
)
@pytest.mark.parametrize("factor", [1, 1000])
def test_a_burst_of_odd_values_leaves_the_scale_alone(burst, factor):
    policy = fb.ThompsonSamplingLR(1)
    policy.update(0, Y[:500] > 0, factor * X[:500, :1])
    before = np.array(units.transform(policy._live.state[: units.FIELDS]))
    policy.update(0, np.ones(len(burst)), factor * burst[:, None])
    assert (units.transform(policy._live.state[: units.FIELDS]) == before).all()


def test_sparse_zeros_after_a_few_values_are_learnt_as_dense_ones_are():
    dense, thin = (fb.LogisticUCB(1, covariance="diagonal", fit_intercept=False) for _ in range(2))
    for value in np.r_[1:9, np.zeros(30), 300:340]:
        dense.update(0, 1, [value])
        thin.update(0, 1, sparse.csr_array([[value]]))
    assert thin.expected([100.0]) == pytest.approx(dense.expected([100.0]))
