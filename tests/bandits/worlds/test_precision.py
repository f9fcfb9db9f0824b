"""Wherever a study is played in float32, float64 gives the same regret."""

import numpy as np
import pytest

import fastbandit as fb
from fastbandit.bandits.study.spec import StudySpec

GAPS = np.array([-3.0, -0.1, 0.0])  # in deviations of the noise


def precision(world, rounds):
    return StudySpec.checked(world, rounds, 1).world_dtype


def assert_precisions_agree(monkeypatch, policy, world, episodes):
    """At the longest episode that float32 is trusted with."""
    rounds = int(world.float32_rounds)
    assert precision(world, rounds) is np.float32 and precision(world, rounds + 1) is np.float64
    single = fb.simulate(policy, world, rounds, episodes).final_regret.to_numpy()
    monkeypatch.setattr(StudySpec, "world_dtype", np.float64)
    double = fb.simulate(policy, world, rounds, episodes).final_regret.to_numpy()
    assert not np.array_equal(single, double)
    gaps = single - double
    assert abs(gaps.mean()) < 0.01 * double.mean() + 3.5 * gaps.std() / episodes**0.5


every_scale = pytest.mark.parametrize(
    ("offset", "noise"), [(5, 1), (20, 1), (-250, 1), (9, 0.1), (3e4, 1e3)]
)


@every_scale
def test_offsets_and_noises_do_not_show_in_regret(monkeypatch, offset, noise):
    world = fb.GaussianBandit(offset + noise * GAPS, noise)
    assert_precisions_agree(monkeypatch, fb.UCB1(), world, 64)


@every_scale
def test_rounding_stays_far_below_a_means_standard_error(offset, noise):
    world = fb.GaussianBandit([offset], noise)
    rounds = int(world.float32_rounds)
    episode = fb.simulate(fb.Uniform(), world, rounds, 1).episode("Uniform")
    error = episode.posteriors.mean[-1].item() - episode.rewards.mean()
    assert 0 < abs(error) < 0.06 * noise / rounds**0.5


@pytest.mark.parametrize(
    ("policy", "world"),
    [
        (fb.BetaTS(), fb.BernoulliBandit([0.9, 0.98, 0.99])),
        (fb.ThompsonSamplingLR(), fb.ContextualMAB(intercepts=-6)),
        (fb.LinUCB(), fb.LinearBandit([[1.0], [0.5]], intercepts=5, noise=0.1)),
    ],
    ids=repr,
)
def test_it_shows_neither_in_chances_nor_in_weights(monkeypatch, policy, world):
    assert_precisions_agree(monkeypatch, policy, world, 32)


def test_no_threshold_in_rounds_shows():
    world = fb.GaussianBandit([88, 90, 90.05], 0.1)
    rounds = int(world.float32_rounds)
    short, long = (fb.simulate(fb.UCB1(), world, n, 2000).summary() for n in (rounds, rounds + 1))
    assert short["regret"].item() == pytest.approx(long["regret"].item(), rel=0.03)
    assert precision(world, 250_000) is np.float64


@pytest.mark.parametrize(
    ("world", "rounds"),
    [
        (fb.BernoulliBandit([0.5, 0.6]), 250_000),
        (fb.BernoulliBandit([0.001, 0.002]), 250_000),
        (fb.ContextualMAB(), 250_000),
        (fb.ContextualMAB.random(10, 10), 100_000),
        (fb.ContextualMAB.random(10, 100, contexts="normal"), 50_000),
        (fb.GaussianBandit([0.0, 0.2, 1.0]), 250_000),
        (fb.LinearBandit.random(10, 50, contexts="normal"), 100_000),
        (fb.DatasetBandit(np.eye(3), [0, 1, 2]), 250_000),
        (fb.DatasetBandit(np.eye(3), [[5, 0], [5, 0], [-35, 0]]), 250_000),
    ],
    ids=repr,
)
def test_ordinary_worlds_are_played_in_float32(world, rounds):
    assert precision(world, rounds) is np.float32


@pytest.mark.parametrize(
    "world",
    [
        fb.GaussianBandit([0.1, 0.7], noise=0),
        fb.DatasetBandit(np.eye(2), [[0.1, 0.7], [0.1, 0.0]]),
        fb.BernoulliBandit([1e-7, 3e-7]),
        fb.ContextualMAB(intercepts=-15),
        fb.GaussianBandit([0, 1e20], noise=1e20),
        fb.SwitchingBandit({0: fb.GaussianBandit([0, 1]), 5: fb.GaussianBandit([0, 0.1], 0)}),
    ],
    ids=repr,
)
def test_no_noise_rare_chances_and_extreme_sizes_are_played_in_float64(world):
    assert precision(world, 10) is np.float64
