"""A baseline's speed means something only if it plays the policy that it is named after."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

from bench.bandits import batched, jax_baselines, numpy_baselines
from tests.reference import batched_thompson
from tests.reference.episodes import dataset_world, logistic_world

ROUNDS, EPISODES = 500, 512
BERNOULLI = batched.BernoulliWorld([0.1, 0.5, 0.9])


def assert_same_mean(first, second):
    error = np.sqrt((first.var() + second.var()) / EPISODES)
    assert abs(first.mean() - second.mean()) < 4 * error


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("world", ["logistic", "data set"])
def test_thompson_has_the_regret_of_the_float64_twin(world, covariance):
    if world == "logistic":
        weights = np.random.default_rng(0).normal(size=(EPISODES, 3, 4))
        ours, twins = batched.LogisticWorld(3, 4), logistic_world(weights)
    else:
        X, y = load_iris(return_X_y=True)
        ours, twins = batched.DatasetWorld(scale(X), y), dataset_world(scale(X), y)
    assert_same_mean(
        jax_baselines.final_regret(ours, batched.Thompson(covariance=covariance), ROUNDS, EPISODES),
        batched_thompson.final_regret(twins, ROUNDS, EPISODES, covariance=covariance),
    )


@pytest.mark.parametrize(
    ("world", "policy"),
    [
        (batched.LogisticWorld(3, 4, 3.0), batched.LinTS()),
        (batched.LogisticWorld(21, 2, 3.0), batched.LinUCB()),
        (batched.LogisticWorld(3, 4, 3.0), batched.SquareCB()),
        (BERNOULLI, batched.UCB1()),
        (BERNOULLI, batched.KLUCB()),
        (BERNOULLI, batched.BetaTS()),
    ],
)
def test_jax_and_numpy_agree_and_learn(world, policy):
    regret = numpy_baselines.final_regret(world, policy, ROUNDS, EPISODES)
    assert_same_mean(regret, jax_baselines.final_regret(world, policy, ROUNDS, EPISODES))
    first_half = numpy_baselines.final_regret(world, policy, ROUNDS // 2, EPISODES)
    assert regret.mean() < 1.7 * first_half.mean()
