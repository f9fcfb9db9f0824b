"""`pulls` and `simple_regret`, against the replayed episodes."""

import numpy as np
import pytest
from scipy import stats

import fastbandit as fb
from fastbandit.bandits.study import plan


@pytest.mark.parametrize("n_arms", [1, 3, 9, 40])  # few arms and many are counted differently
def test_pulls_are_the_episodes_shares(n_arms, monkeypatch):
    monkeypatch.setattr(plan, "_TAPE_BYTES", 20_000)  # several tasks, of several chunks
    world = fb.BernoulliBandit(np.linspace(0.1, 0.9, n_arms))
    study = fb.simulate([fb.BetaTS(), lambda seed: fb.Uniform(n_arms, seed=seed)], world, 70, 37)
    for name in study.names:
        arms = np.concatenate([study.episode(name, index).arms for index in range(37)])
        shares = np.bincount(arms, minlength=n_arms) / len(arms)
        np.testing.assert_allclose(study.pulls.loc[name], shares)


@pytest.mark.parametrize("policy", [fb.BetaTS(prior=(1, 9)), fb.UCB1(), fb.LinUCB()], ids=repr)
def test_simple_regret_is_the_gap_of_the_arm_that_a_live_policy_expects_most_of(policy):
    phases = {0: fb.BernoulliBandit([0.5, 0.6, 0.4]), 9: fb.BernoulliBandit([0.25, 0.5, 1])}
    study, gaps = fb.simulate({"it": policy}, fb.SwitchingBandit(phases), 12, 37), []
    for index in range(37):
        episode, live = study.episode("it", index), policy.replace(arms=3)
        for arm, reward, x in zip(episode.arms, episode.rewards, episode.contexts, strict=True):
            live.update(arm, reward, x)
        believed = live.expected(x)
        gaps.append(np.array([0.75, 0.5, 0])[np.isclose(believed, believed.max())].mean())
    assert study.summary()["simple_regret"].item() == pytest.approx(np.mean(gaps), abs=0.01)


def test_explore_then_commit_has_its_exact_simple_regret():
    study = fb.simulate(fb.ExploreThenCommit(pulls=50), fb.GaussianBandit([0, 0.2]), 100, 50_000)
    exact = 0.2 * stats.norm.cdf(-0.2 * 5)
    assert study.summary()["simple_regret"].item() == pytest.approx(exact, rel=0.04)


def test_simple_regret_needs_a_known_belief_and_no_context():
    policy = {"own": lambda seed: fb.Uniform(2, seed=seed)}
    assert (
        fb.simulate(policy, fb.BernoulliBandit([0, 1]), 5, 2)
        .summary()["simple_regret"]
        .isna()
        .all()
    )
    assert "simple_regret" not in fb.simulate(fb.Uniform(), fb.ContextualMAB(), 5, 2).summary()
