"""Sparse contexts give what the same contexts give when dense."""

import copy

import numpy as np
import pytest
from scipy import sparse

import fastbandit as fb
from fastbandit.bandits.live.sparse import SparseLive

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (240, 12)) * (RNG.random((240, 12)) < 0.25)
X[:, 0] *= 1e-4
X[:, 1] *= 1e4
X[:2, 1] = 0, 1e4
ROWS = sparse.csr_array(X)
ARMS, REWARDS = RNG.integers(3, size=240), RNG.integers(2, size=240)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (fb.ThompsonSamplingLR, {"fit_intercept": False}),  # with one, dense rows are centred
        (fb.ThompsonSamplingLR, {"fit_intercept": False, "discount": 0.97}),
        (fb.ThompsonSamplingLR, {"rescale": False, "discount": 0.97}),
        (
            fb.ThompsonSamplingLR,
            {"approximation": "laplace", "fit_intercept": False, "rescale": True},
        ),
        (fb.LinTS, {"fit_intercept": False, "discount": 0.97}),
    ],
)
def test_it_matches_the_dense_diagonal_policy(kind, options):
    policy, dense = kind(3, seed=0, **options), kind(3, covariance="diagonal", seed=0, **options)
    edges = [*range(40), 43, 47, 140, *range(141, 160), 240]
    for rows in map(slice, edges, edges[1:]):
        assert policy.choose(ROWS[rows]).tolist() == dense.choose(X[rows]).tolist()
        policy.update(ARMS[rows], REWARDS[rows], ROWS[rows])
        dense.update(ARMS[rows], REWARDS[rows], X[rows])
        assert policy.expected(ROWS) == pytest.approx(dense.expected(X), abs=1e-4)
    assert policy.probabilities(ROWS, [0, 2]) == pytest.approx(
        dense.probabilities(X, [0, 2]), abs=1e-3
    )
    assert np.array_equal(ROWS.toarray(), X)


def trained(contexts=ROWS, **options):
    policy = fb.ThompsonSamplingLR(3, seed=0, **options)
    policy.update(ARMS, REWARDS, contexts)
    return policy


def test_every_format_and_dense_rows_are_read_alike():
    policy = trained()
    expected, coo = policy.expected(ROWS), ROWS.tocoo()
    halves = np.repeat(ROWS.data / 2, 2), np.repeat(ROWS.indices, 2), 2 * ROWS.indptr
    others = [X, coo, coo.tocsc(), coo.tolil(), coo.todok(), sparse.csr_matrix(halves, X.shape)]
    for rows in others:
        assert np.array_equal(policy.expected(rows), expected)
    assert np.array_equal(trained(others[-1]).expected(X), expected)
    assert np.array_equal(policy.expected(sparse.coo_array(X[5])), expected[5])
    twin = copy.copy(policy)
    policy.update(policy.choose(X[5]), 1, X[5])
    twin.update(twin.choose(ROWS[[5]]), 1, ROWS[[5]])
    assert np.array_equal(policy.expected(X), twin.expected(X))


def test_a_full_policy_takes_sparse_rows_too():
    assert np.array_equal(trained(covariance="full").expected(ROWS), trained(X).expected(X))


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_it_learns_among_a_million_features_at_any_scale(scale):
    policy, rng, right = fb.ThompsonSamplingLR(2, seed=0), np.random.default_rng(0), []
    for kind in rng.integers(6, size=500):
        x = sparse.csr_array(([scale, scale], [kind, rng.integers(6, 10**6)], [0, 2]), (1, 10**6))
        arms = policy.choose(x)
        right.append(arms[0] == kind % 2)
        policy.update(arms, right[-1], x)
    assert np.mean(right[250:]) > 0.9


def test_it_is_saved_and_its_arms_change(tmp_path):
    policy = trained(discount=0.99)
    policy.update(0, 1, ROWS[[0]])
    before = policy.expected(ROWS)
    policy.add_arm("new")
    policy.remove_arm(0)
    policy.update([0, 0], [1, 1], ROWS[:2])
    policy.save(tmp_path / "policy")
    loaded = fb.load(tmp_path / "policy")
    assert np.array_equal(loaded.expected(ROWS)[:, :2], before[:, 1:])
    for one in (policy, loaded):
        one.update(ARMS, REWARDS, ROWS)
    assert np.array_equal(loaded.decide(ROWS)[1], policy.decide(ROWS)[1])


@pytest.mark.parametrize(
    ("form", "array", "place", "value", "message"),
    [
        ("csr", "indices", 7, 12, "sound"),
        ("csr", "indices", 7, -1, "sound"),
        ("csr", "indptr", 3, 10**6, "sound"),
        ("csr", "indptr", -1, 0, "sound"),
        ("csc", "indices", 7, 240, "sound"),
        ("coo", "col", 7, 12, "sound"),
        ("csr", "data", 300, np.nan, "NaN"),
    ],
)
def test_a_damaged_matrix_is_refused(form, array, place, value, message):
    policy, rows = trained(), ROWS.asformat(form, copy=True).copy()
    getattr(rows, array)[place] = value
    with pytest.raises(ValueError, match=message):
        policy.update(ARMS, REWARDS, rows)
    assert np.array_equal(policy.expected(ROWS), trained().expected(ROWS))


def test_a_batch_may_hold_empty_rows():
    for options in {}, {"rescale": False}:
        policy = fb.ThompsonSamplingLR(2, **options)
        policy.update([0, 0, 1, 1], [1] * 4, sparse.csr_array([[1.0, 0], [1, 0], [0, 0], [0, 0]]))
        assert policy.n_updates == 4 and policy.expected([0, 0])[1] > 0.6


@pytest.mark.parametrize(("rescale", "n_rows"), [(True, 240), (True, 15), (False, 240)])
def test_a_joint_update_that_fails_part_way_changes_nothing(monkeypatch, rescale, n_rows):
    policy, fit = trained(approximation="laplace", rescale=rescale, discount=0.99), SparseLive._fit
    before = policy._live.state.copy()

    def fail_on_the_last_arm(live, arm, *batch):
        if arm == 2:
            raise MemoryError
        fit(live, arm, *batch)

    monkeypatch.setattr(SparseLive, "_fit", fail_on_the_last_arm)
    with pytest.raises(MemoryError):
        policy.update(ARMS[:n_rows], REWARDS[:n_rows], ROWS[:n_rows])
    assert np.array_equal(policy._live.state, before) and policy.n_updates == 240
