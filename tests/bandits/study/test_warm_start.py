import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastbandit as fb

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal((50, 0), (10, 1), (300, 2)), columns=["age", "basket"])
Y = np.where(X["basket"] > 0.5, "c", np.where(X["age"] > 50, "a", "b"))
WORLD = fb.DatasetBandit(X, Y)  # its arms are a, b, c
POLICIES = [
    fb.UCB1(),
    fb.LinUCB(),
    fb.LogisticUCB(approximation="laplace", buffer_size=40),
]


def trained(policy, arms=("b", "c", "a"), contexts=X):
    policy, played = policy.replace(arms=arms), np.random.default_rng(1).choice(arms, len(Y))
    policy.update(played, played == Y, contexts)
    return policy


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
def test_an_episode_goes_on_as_the_live_policy_would(policy):
    """The policy lists its arms in another order than the world does."""
    policy = trained(policy)
    before = pickle.dumps(policy)
    episode = fb.simulate({"it": policy}, WORLD, 60, 9, warm_start=True).episode("it", 8)
    assert pickle.dumps(policy) == before
    for x, arm, reward in zip(episode.contexts, episode.arms, episode.rewards, strict=True):
        assert policy.probabilities(x)[policy.arms.index(episode.labels[arm])] > 0
        policy.update(episode.labels[arm], reward, x)


def test_results_are_in_the_worlds_order_of_arms():
    policy = fb.BetaTS(["b", "c", "a"])
    policy.update(["a", "b", "c"] * 500, [1, 0, 0] * 500)
    world = fb.BernoulliBandit([0.2, 0.9, 0.5], labels=["a", "b", "c"])
    study = fb.simulate(policy, world, 10, 4, warm_start=True)
    assert study.pulls.loc["BetaTS"].to_dict() == {"a": 1, "b": 0, "c": 0}
    assert study.summary()["simple_regret"].item() == pytest.approx(0.7)
    assert study.episode("BetaTS").posteriors.mean[-1, :, 0].round().tolist() == [1, 0, 0]


def test_a_warm_study_is_saved_with_its_start(tmp_path):
    policy = trained(fb.LinUCB())
    study = fb.simulate([policy, fb.UCB1()], WORLD, 40, 3, warm_start=True)
    policy.update("a", 1.0, X.iloc[0])  # the study has its own copy
    study.save(tmp_path / "study")
    for other in fb.load(tmp_path / "study"), copy.deepcopy(study):
        assert other.warm_start
        means = (one.episode("LinUCB", 2).posteriors.mean for one in (other, study))
        np.testing.assert_array_equal(*means)


def test_a_cold_start_warns_and_forgets():
    with pytest.warns(UserWarning, match="LinUCB has already learnt.*warm_start=True") as caught:
        cold = fb.simulate(trained(fb.LinUCB(), ["a", "b", "c"]), WORLD, 40, 3)
    assert caught[0].filename == __file__
    assert cold.final_regret.equals(fb.simulate(fb.LinUCB(), WORLD, 40, 3).final_regret)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"contexts": X[["age"]]}, "learnt from 1 features"),
        ({"contexts": X[["basket", "age"]]}, r"X\[policy.feature_names\]"),
        ({"contexts": X.rename(columns={"age": "height"})}, "features match only in part"),
        ({"contexts": sparse.csr_array(X.to_numpy())}, "sparse rows"),
        ({"arms": ["a", "b", "z"]}, "arms match only in part"),
    ],
)
def test_a_start_that_does_not_fit_the_world_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        fb.simulate(trained(fb.LinUCB(), **options), WORLD, 10, warm_start=True)
