"""The default logistic policies learn whatever the size of the features."""

import functools

import numpy as np
import pytest

import fastbandit as fb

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


def test_a_late_outlier_does_not_rescale_a_flag():
    policy = fb.ThompsonSamplingLR(2, seed=0)
    flags = np.arange(200) % 2
    policy.update(0, flags, flags[:, None])
    before = policy.expected([1])
    policy.update(1, 1, [999_999])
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


def test_a_feature_that_only_grows_does_no_harm():
    def generate(times, rng, rounds):
        x = rng.normal(size=rounds)
        chance = 1 / (1 + np.exp(-x))
        return np.column_stack([x, times]), np.column_stack([chance, 1 - chance])

    regrets = []
    for times in np.zeros(2000), np.arange(2000) / 2000, 1.7e9 + 60 * np.arange(2000):
        world = fb.CustomBandit(functools.partial(generate, times), 2, 2)
        regrets.append(
            fb.simulate(fb.ThompsonSamplingLR(), world, 2000, 32).final_regret.mean().item()
        )
    assert max(regrets) < 2 * regrets[0]
