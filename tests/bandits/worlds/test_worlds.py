import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, special, stats

import fastbandit as fb


def episode_of(env, rounds, index=0, **options):
    return fb.simulate({"it": fb.Uniform()}, env, rounds, index + 1, **options).episode("it", index)


@pytest.mark.parametrize(
    ("contexts", "distribution"), [("uniform", stats.uniform(-0.5)), ("normal", stats.norm())]
)
def test_logistic_world(contexts, distribution):
    weights = np.array([[1.0, -2.0], [0.5, 0.0], [0.0, 3.0]])
    env = fb.ContextualMAB(weights, intercepts=[0, 1, -1], contexts=contexts)
    episode = episode_of(env, 20_000, 18)
    assert stats.kstest(episode.contexts.ravel(), distribution.cdf).pvalue > 0.001
    expected = special.expit(episode.contexts @ weights.T + [0, 1, -1])
    np.testing.assert_allclose(episode.expected, expected, atol=1e-6)
    played = expected[np.arange(20_000), episode.arms]
    np.testing.assert_allclose(episode.regret, expected.max(axis=1) - played, atol=1e-6)
    for part in (played < 0.5, played >= 0.5):
        assert stats.ttest_1samp((episode.rewards - played)[part], 0).pvalue > 0.001


@pytest.mark.parametrize("noise", [0.3, 1.0, 1.5, 20.0])
def test_regret_is_expected_over_the_noise(noise):
    env = fb.ContextualMAB([[8.0], [-1.0]], noise=noise)
    episode = episode_of(env, 5)

    def averaged(score):
        def density(error):
            return special.expit(score + noise * error) * stats.norm.pdf(error)

        return integrate.quad(density, -9, 9, limit=200)[0]

    expected = np.vectorize(averaged)(episode.contexts @ env.weights.T)
    np.testing.assert_allclose(episode.expected, expected, atol=2e-6)
    np.testing.assert_allclose(env.expected(episode.contexts), expected, atol=3e-7)


def test_sine_contexts():
    contexts = episode_of(fb.ContextualMAB(contexts="sine"), 250).contexts[:, 0]
    np.testing.assert_allclose(contexts, 0.5 * np.sin(2 * np.pi * np.arange(250) / 100), atol=1e-7)


def test_random_worlds_draw_weights_for_each_episode():
    study = fb.simulate({"it": fb.Uniform()}, fb.LinearBandit.random(10, 5, scale=3), 20, 20)
    episodes = (study.episode("it", index) for index in range(20))
    weights = np.array([np.linalg.lstsq(one.contexts, one.expected)[0] for one in episodes])
    assert len(np.unique(weights[:, 0, 0].round(4))) == 20
    assert stats.kstest(weights.ravel() / 3, "norm").pvalue > 0.001


def test_gaussian_rewards():
    episode = episode_of(fb.GaussianBandit([5.0, -1.0], noise=2.0), 20_000)
    errors = episode.rewards - np.array([5.0, -1.0])[episode.arms]
    assert stats.kstest(errors / 2, "norm").pvalue > 0.001


def test_rare_rewards_come_at_their_rate():
    reward = fb.simulate(fb.Uniform(), fb.BernoulliBandit([0.001]), 2000, 5000).summary()["reward"]
    assert reward.item() == pytest.approx(0.001, rel=0.04)


def test_draw():
    env = fb.ContextualMAB(seed=0)
    rewards, regrets, chances = np.array([env.draw(1, 0.5) for _ in range(3000)]).T
    assert chances == pytest.approx(special.expit(0.2))
    assert regrets == pytest.approx(special.expit(0.8) - special.expit(0.2))
    assert stats.binomtest(int(rewards.sum()), 3000, chances[0]).pvalue > 0.001


def test_dataset_rows_and_labels():
    X = pd.DataFrame({"row": np.arange(30.0), "other": 1.0})
    y = pd.Series(["c", "a", "b"] * 10, index=np.arange(30)[::-1])
    episode = episode_of(fb.DatasetBandit(X, y), 9000)
    rows = episode.contexts[:, 0].astype(int)
    assert stats.chisquare(np.bincount(rows)).pvalue > 0.001
    assert list(episode.labels) == ["a", "b", "c"]
    right = np.array(episode.labels)[episode.arms] == y.to_numpy()[rows]
    np.testing.assert_array_equal(episode.rewards, right)
    np.testing.assert_array_equal(episode.regret, ~right)


@pytest.mark.parametrize("n_features", [4, 11, 99, 4100])  # these take different numbers of lanes
def test_rows_are_dealt_whole(n_features):
    X = np.random.default_rng(0).random((5, n_features), np.float32)
    for index in (0, 5, 30):
        contexts = episode_of(fb.DatasetBandit(X, [0, 1, 0, 1, 0]), 40, index).contexts
        np.testing.assert_array_equal(np.unique(contexts, axis=0), np.unique(X, axis=0))


def test_dataset_with_a_reward_for_each_arm():
    rewards = np.random.default_rng(0).normal(size=(40, 3))
    episode = episode_of(fb.DatasetBandit(np.arange(40.0)[:, None], rewards), 100)
    np.testing.assert_allclose(episode.expected, rewards[episode.contexts[:, 0].astype(int)], 1e-6)


@pytest.mark.parametrize("n_rows", [1, 2, 64, 65, 1000])
def test_one_pass_deals_each_row_once(n_rows):
    env = fb.DatasetBandit(np.arange(n_rows)[:, None] / n_rows, np.zeros(n_rows), replace=False)
    rows = (episode_of(env, n_rows, 3).contexts[:, 0] * n_rows).round()
    np.testing.assert_array_equal(np.sort(rows), np.arange(n_rows))


def test_all_orders_of_a_pass_are_as_likely():
    orders = []

    class Recorder:
        def __init__(self, seed):
            orders.append([])
            self.seen = orders[-1]

        def choose(self, x):
            self.seen.append(int(x[0]))
            return 0

        def update(self, arm, reward, x):
            pass

    env = fb.DatasetBandit(np.arange(4.0)[:, None], [0] * 4, replace=False)
    fb.simulate(Recorder, env, 4, 6000, n_jobs=1)
    counts = [orders.count(list(order)) for order in itertools.permutations(range(4))]
    assert sum(counts) == 6000
    assert stats.chisquare(counts).pvalue > 0.001


def test_worlds_switch_at_their_rounds():
    early, late = fb.ContextualMAB(), fb.ContextualMAB([[0.4], [1.6]])
    env = fb.SwitchingBandit({0: early, 333: late, 10**6: early})
    episode = episode_of(env, 666)
    np.testing.assert_allclose(episode.expected[:333], early.expected(episode.contexts[:333]), 1e-6)
    np.testing.assert_allclose(episode.expected[333:], late.expected(episode.contexts[333:]), 1e-6)
    assert not np.any(episode.contexts[:333] == episode.contexts[333:])


def test_a_discount_follows_a_switch():
    env = fb.SwitchingBandit(
        {0: fb.BernoulliBandit([0.9, 0.5]), 2000: fb.BernoulliBandit([0.3, 0.5])}
    )
    regret = fb.simulate(fb.sweep(fb.BetaTS, discount=[1, 0.99]), env, 4000, 100).regret.iloc[-1]
    assert regret.iloc[1] < 0.7 * regret.iloc[0]


def test_a_world_keeps_its_own_copy_of_the_data():
    X, y = np.ones((4, 1)), np.array([0, 1, 0, 1])
    env = fb.DatasetBandit(X, y)
    X[:] = np.nan
    assert (episode_of(env, 10).contexts == 1).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: fb.ContextualMAB([1.6, 0.4]), "must be 2-D"),
        (lambda: fb.ContextualMAB([[np.nan]]), "holds NaN"),
        (lambda: fb.ContextualMAB(intercepts=[1, 2, 3]), "3 intercepts for 2 arms"),
        (lambda: fb.ContextualMAB(noise=-1), "noise must be at least 0"),
        (lambda: fb.ContextualMAB(contexts="cosine"), "contexts must be one of"),
        (lambda: fb.ContextualMAB(contexts=np.ones((3, 2))), "rows of 1 features"),
        (lambda: fb.ContextualMAB().draw(2, 0.1), "the arm must be at most 1"),
        (lambda: fb.ContextualMAB().draw(0, [1, 2]), "x has 2 features"),
        (lambda: fb.BernoulliBandit([0.5, 1.5]), "probabilities"),
        (lambda: fb.BernoulliBandit([]), "number of arms must be at least 1"),
        (lambda: fb.DatasetBandit([[1.0], [np.inf]], [0, 1]), r"X holds infinity at \[1, 0\]"),
        (lambda: fb.DatasetBandit([[1e60]], [0]), "larger than"),
        (lambda: fb.DatasetBandit([[1.0], [2.0]], [0]), "2 rows and y has 1"),
        (lambda: fb.DatasetBandit([[1.0], [2.0]], ["a", None]), "no class"),
        (lambda: fb.DatasetBandit([[1.0], [2.0]], [0.5, 1.2]), "continuous"),
        (lambda: fb.DatasetBandit([[1.0], [2.0]], [[0], [1]]), "classes are 1-D"),
        (lambda: episode_of(fb.DatasetBandit([[1.0]], [0], replace=False), 2), "cannot last"),
        (lambda: fb.SwitchingBandit({5: fb.ContextualMAB()}), "round 0"),
        (lambda: fb.SwitchingBandit({0: fb.ContextualMAB(), 5: fb.BernoulliBandit([1])}), "differ"),
    ],
)
def test_bad_worlds_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.parametrize(
    ("env", "gap"),
    [
        (fb.ContextualMAB([[0.0], [0.0]], intercepts=[0, 4e-8]), 1e-8),
        (fb.ContextualMAB([[0.0], [0.0]], intercepts=[17, 20]), np.exp(-17) - np.exp(-20)),
        (fb.LinearBandit([[1.0], [1.0]], intercepts=[90, 90 + 1e-6]), 1e-6),
        (fb.LinearBandit([[0.0], [0.0]], intercepts=[0, 1e-48]), 1e-48),
        (fb.GaussianBandit([5, 5 + 1e-7]), 1e-7),
        (fb.DatasetBandit([[0.0], [1.0]], [[1, 1 + 1e-8], [50, 50 + 1e-8]]), 1e-8),
    ],
    ids=repr,
)
def test_small_gaps_between_arms_keep_their_digits(env, gap):
    assert episode_of(env, 50).regret.max() == pytest.approx(gap, rel=1e-5, abs=0)


def test_a_world_cannot_change_under_its_studies():
    mab, data = fb.ContextualMAB(), fb.DatasetBandit([[0.0], [1.0]], [0, 1])
    switching, custom = fb.SwitchingBandit({0: mab}), fb.CustomBandit(print, 2, 1)
    names = {mab: "weights noise n_arms", data: "replace y", switching: "phases", custom: "n_arms"}
    for env, own in names.items():
        for name in own.split():
            with pytest.raises(AttributeError, match=f"{name} cannot change"):
                setattr(env, name, 3)
    with pytest.raises(TypeError):
        switching.phases[5] = data
    assert (mab.replace(noise=3).noise, mab.noise) == (3, 0)


def test_a_sparse_data_set_is_the_dense_one():
    rows = np.eye(4) * 3
    np.testing.assert_array_equal(fb.DatasetBandit(sparse.csr_array(rows), [0, 1, 0, 1]).X, rows)
    with pytest.raises(ValueError, match="classes are 1-D"):
        fb.DatasetBandit(rows, pd.DataFrame({"class": list("abab")}))
