import copy
import importlib
import sys

import numpy as np
import pytest

import fastbandit as fb
from fastbandit.extend import (
    THOMPSON,
    CountPolicy,
    LinearPolicy,
    Rule,
    having,
    normal,
    sqrt,
    uniform,
)

ARMS = fb.BernoulliBandit([0.2, 0.8])


def policy_with(score):
    class Own(CountPolicy):
        def rule(self):
            return Rule(score), ()

    return Own()


def late_best_rate(policy):
    return fb.simulate(policy, ARMS, 100, 50).summary()["late_best_rate"].item()


def test_an_edit_in_a_notebook_is_never_run_stale():
    notebook = {"__name__": "__main__"}
    exec(
        "SIGN = 1.0\n"
        "def value(mean): return SIGN * mean\n"
        "def score(mean, variance, level, settings, stream): return value(mean) + 3 * variance",
        notebook,
    )
    policy = policy_with(notebook["score"])
    study = fb.simulate({"own": policy}, ARMS, 100, 50)
    assert study.summary()["late_best_rate"].item() > 0.9
    exec("SIGN = -1.0", notebook)
    assert late_best_rate(policy) < 0.1
    # A study keeps the code that it ran.
    assert study.episode("own").regret.sum() == pytest.approx(study.final_regret["own"][0])
    exec("def value(mean): return -SIGN * mean", notebook)
    assert late_best_rate(policy) > 0.9


def test_an_edit_in_a_reloaded_module_is_never_run_stale(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_helper.py").write_text("def value(mean): return mean")
    (tmp_path / "own_rule.py").write_text(
        "import own_helper\n"
        "def score(mean, variance, level, settings, stream):\n"
        "    return own_helper.value(mean) + 3 * variance"
    )
    policy = policy_with(importlib.import_module("own_rule").score)
    assert late_best_rate(policy) > 0.9
    (tmp_path / "own_helper.py").write_text("def value(mean): return -mean")
    importlib.reload(sys.modules["own_helper"])
    assert late_best_rate(policy) < 0.1


class Alternating:
    def __init__(self, seed):
        self.updates = 0

    def choose(self, x):
        return self.updates // 4 % 2

    def update(self, arm, reward, x):
        self.updates += 1


def test_a_python_policy_stands_beside_ours_and_hears_late():
    study = fb.simulate([Alternating, fb.Uniform()], fb.ContextualMAB(), 24, 20, batch_size=12)
    own, ours = study.episode("Alternating", 19), study.episode("Uniform", 19)
    np.testing.assert_array_equal(own.arms, [0] * 12 + [1] * 12)
    np.testing.assert_array_equal(own.contexts, ours.contexts)
    assert own.posteriors is None


@pytest.mark.parametrize("arm", [2, -1, 0.5, "a", None])
def test_a_python_policy_must_choose_an_arm(arm):
    class Wrong(Alternating):
        def choose(self, x):
            return arm

    with pytest.raises(ValueError, match="not an arm from 0 to 1"):
        fb.simulate(Wrong, ARMS, 5, 2)


def test_a_numpy_world_is_played_as_generated():
    def generate(rng, rounds):
        x = rng.normal(size=(rounds, 1))
        means = np.hstack([x, -x])
        return x, means, means + 10

    env = fb.CustomBandit(generate, 2, 1, reward_range=None)
    study = fb.simulate({"it": fb.Uniform()}, env, 50, 20)
    episode = study.episode("it", 18)
    signs = 1 - 2 * episode.arms
    np.testing.assert_array_equal(episode.rewards, signs * episode.contexts[:, 0] + 10)
    assert study.final_regret["it"].nunique() == 20


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (np.zeros((5, 1)), "must return"),
        ((np.zeros((4, 1)), np.zeros((5, 2))), r"contexts from generate have shape \(4, 1\)"),
        ((np.zeros((5, 1)), np.full((5, 2), np.nan)), "means from generate holds NaN"),
        ((np.zeros((5, 1)), np.full((5, 2), 2)), "return the rewards too"),
        ((np.zeros((5, 1)), np.ones((5, 2)), np.full((5, 2), 2)), "outside reward_range"),
    ],
)
def test_a_numpy_world_is_checked(made, cause):
    with pytest.raises(ValueError, match=cause):
        fb.simulate(fb.Uniform(), fb.CustomBandit(lambda rng, rounds: made, 2, 1), 5, 2)


class Wide(fb.UCB1):
    def __init__(self, *args, width=1.0, **kwargs):
        super().__init__(*args, alpha=width**2, **kwargs)


def test_a_constructor_may_hand_on_its_arguments_or_not_keep_them(tmp_path):
    own, same = Wide(2, width=0.5, discount=0.9, seed=0), fb.UCB1(alpha=0.25, discount=0.9)
    assert repr(own) == "Wide(width=0.5, arms=[0, 1], discount=0.9, seed=0)"
    regret = fb.simulate([own, same], ARMS, 100, 20).final_regret
    assert regret["Wide"].tolist() == regret["UCB1"].tolist()
    own.update(1, 1)
    own.save(tmp_path / "own.fb")
    for twin in fb.load(tmp_path / "own.fb", policy_class=Wide), copy.deepcopy(own):
        assert (repr(twin), twin.alpha, twin.expected().tolist()) == (repr(own), 0.25, [0, 1])
    own.alpha = 9.0
    assert own.replace(width=3.0).alpha == own.alpha


def test_a_study_plays_the_policy_as_it_stands():
    class Squared(fb.UCB1):
        def __init__(self, alpha):
            super().__init__(alpha=alpha**2)

    assigned = Wide()
    assigned.alpha = 4.0
    regret = fb.simulate([Squared(2.0), assigned, fb.UCB1(alpha=4)], ARMS, 50, 8).final_regret
    assert regret["Squared"].tolist() == regret["Wide"].tolist() == regret["UCB1"].tolist()


def nan_once_played(mean, variance, level, settings, stream):
    return mean + sqrt(2.0 - 1.0 / variance) + uniform(stream, True)


def halves(scores, best, ties, level, settings):
    for arm in range(len(scores)):
        scores[arm] = 0.5
    return True


@pytest.mark.parametrize(
    ("rule", "cause"),
    [(Rule(nan_once_played), "score NaN"), (Rule(THOMPSON.score, halves), "do not sum to 1")],
)
def test_unsound_scores_and_chances_are_errors_that_change_nothing(rule, cause):
    class Unsound(CountPolicy):
        def rule(self):
            return rule, (1.0,)

    with pytest.raises(ValueError, match=cause):
        fb.simulate(Unsound(), fb.BernoulliBandit([0.5, 0.4, 0.3]), 50, 3)
    policy = Unsound(3, seed=0)
    policy.update([0, 0, 0], [1, 0, 1])
    stream = policy._live.words.copy()
    for call in policy.choose, policy.probabilities, lambda: policy.choose(np.empty((5, 0))):
        with pytest.raises(ValueError, match=cause):
            call()
    assert np.array_equal(policy._live.words, stream)


@pytest.mark.parametrize(
    ("setup", "draw"),
    [
        ("import numpy as np", "np.random.normal()"),
        ("from numpy.random import normal", "normal()"),
        ("import numpy; rng = numpy.random.default_rng(0)", "rng.normal()"),
        ("import random", "random.random()"),
        ("from random import gauss", "gauss(0, 1)"),
    ],
)
def test_random_numbers_that_no_seed_reaches_are_refused(setup, draw):
    notebook = {"__name__": "__main__"}
    exec(f"{setup}\ndef score(mean, variance, level, settings, stream): return {draw}", notebook)
    with pytest.raises(ValueError, match=r"score uses np\.random or random"):
        late_best_rate(policy_with(notebook["score"]))


def test_a_declared_normal_draw_gets_exact_propensities():
    @having(distribution="normal")
    def draw(mean, variance, level, settings, stream):
        return mean + sqrt(settings[0] * variance) * normal(stream, True)

    class Own(LinearPolicy):
        def rule(self):
            return Rule(draw), (0.5,)

    own, built_in = Own(3), fb.LinTS(3, alpha=0.5)
    for policy in own, built_in:
        policy.update([0, 1, 2, 0], [1.0, 3.0, 2.0, 0.0], [[0.0], [1.0], [2.0], [4.0]])
    assert own.probabilities([1.5]).tolist() == built_in.probabilities([1.5]).tolist()
