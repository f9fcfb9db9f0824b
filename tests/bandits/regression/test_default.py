"""The default covariance: batch by batch, it ends about where one fit of all the rows does."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

from fastbandit import OnlineLogisticRegression as Model
from fastbandit.bandits.regression import calibrated, early_rows
from fastbandit.bandits.sparse_rows import SparseRows
from tests.reference import logistic as plain

N_ROWS = 8000


def problem(kind):
    """Features as they come, and true log-odds."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(N_ROWS, 300 if kind.startswith("wide") else 3))
    hot = np.eye(8)[rng.integers(8, size=(N_ROWS, 5))].reshape(N_ROWS, -1)
    effects = hot @ rng.normal(size=40) / 2
    if kind == "sparse":
        return sparse.csr_array(np.c_[hot, 20 + 3 * z[:, 0]]), effects + 1.5 * z[:, 0] - 2
    if kind == "rare one-hot":
        return hot, effects - 4.5
    X = {"raw": (z + 3) * 1e3 ** np.arange(3).repeat(z.shape[1] // 3), "wide": 20 + 3 * z}
    return X.get(kind, 5 + z + 2 * z[:, -1:]), z[:, :2] @ [1.5, -1.0] - 1


def streamed(X, y, size, **settings):
    model = Model(**settings)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def log_loss(model, X, chances):
    scores = model.decision_function(X)
    return np.mean(np.logaddexp(0, scores) - chances * scores)


@pytest.mark.parametrize("size", [7, 200])
@pytest.mark.parametrize("kind", ["raw", "rare one-hot", "sparse", "wide", "wide correlated"])
def test_batches_predict_as_well_as_one_fit(kind, size):
    X, scores = problem(kind)
    y = np.random.default_rng(1).logistic(size=N_ROWS) < scores
    model, whole = streamed(X, y, size), Model().fit(X, y)
    slack = 1.05 if kind == "wide correlated" else 1.02  # only a full model keeps correlations
    assert log_loss(model, X, expit(scores)) < slack * log_loss(whole, X, expit(scores))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.08)


@pytest.mark.parametrize("kind", ["raw", "sparse", "wide"])
def test_it_goes_on_learning_once_it_keeps_no_rows(kind, monkeypatch):
    monkeypatch.setattr(early_rows, "MAX_NUMBERS", 2000)
    X, scores = problem(kind)
    y = np.random.default_rng(1).logistic(size=N_ROWS) < scores
    model, whole = streamed(X, y, 20), Model().fit(X, y)
    assert log_loss(model, X, expit(scores)) < 1.02 * log_loss(whole, X, expit(scores))
    assert len(pickle.dumps(model)) < 12_000


@pytest.mark.parametrize("width", [6, 4000])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_centred_form_matches_its_twin(layout, width, monkeypatch):
    monkeypatch.setattr(early_rows, "MAX_NUMBERS", 0)
    monkeypatch.setattr(calibrated, "_ALLOWED_EXCESS", np.inf)
    rng, model, used = (
        np.random.default_rng(0),
        Model(random_state=0),
        np.r_[1 : width : width // 6][:5],
    )
    mean, exact = plain.prior(6, covariance="full")
    weights_used = np.append(used, width)
    for batch in range(4):
        X = (rng.normal(size=(30, 5)) + np.array([9, 0, 2, 0, 0])) * (
            rng.random((30, 5)) < [1, 1, 0.7, 0.2, 0.2]
        )
        X[:, 0] *= batch != 2  # a centred column that this batch does not touch
        y, weights, wide = rng.random(30) < 0.4, rng.exponential(size=30), np.zeros((30, width))
        wide[:, used], X, prior = X, np.c_[X, np.ones(30)], plain.centred_precision(exact)
        if batch:
            w = np.zeros(width + 1)
            w[weights_used] = rng.normal(size=6)
            twin = w[weights_used], X, y, mean, prior
            assert model.loss(w, layout(wide), y) == pytest.approx(plain.loss(*twin), rel=1e-3)
            gradient = model.grad(w, layout(wide), y)[weights_used]
            np.testing.assert_allclose(gradient, plain.gradient(*twin), rtol=1e-2)
        model.partial_fit((layout if batch else sparse.csr_array)(wide), y, sample_weight=weights)
        mean = plain.mode(X, y, mean, prior, weights)
        exact = plain.precision_at(mean, X, exact, weights)
        np.testing.assert_allclose(model.m_[weights_used], mean, atol=1e-3)
        np.testing.assert_allclose(model.q_[weights_used], np.diag(exact), rtol=1e-3)
    draws = model.get_weights(2000)[:, weights_used] - mean
    whitened = draws @ np.linalg.cholesky(plain.centred_precision(exact))
    np.testing.assert_allclose(whitened.T @ whitened / 2000, np.eye(6), atol=0.12)


@pytest.mark.parametrize("rare", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_predicted_rate_of_a_rare_class_stays_at_the_observed_one(layout, rare):
    rng, model, ratios = np.random.default_rng(0), Model(), []
    X = np.eye(12)[rng.integers(12, size=(20_000, 10))].reshape(20_000, -1)
    is_rare, X = rng.logistic(size=20_000) < X @ rng.normal(size=120) / 4 - 4.5, layout(X)
    for stop in range(100, 20_001, 100):
        model.partial_fit(X[stop - 100 : stop], is_rare[stop - 100 : stop] == rare)
        if stop >= 8000 and stop % 1000 == 0:
            ratios.append(
                model.predict_proba(X[:stop])[:, int(rare)].mean() / is_rare[:stop].mean()
            )
    assert ratios == pytest.approx([1] * 13, abs=0.12)


def test_a_pickled_copy_goes_on_alike_with_rows_of_either_layout():
    X, scores = problem("rare one-hot")
    model = streamed(X[:100], scores[:100] > -4, 10)
    twin = pickle.loads(pickle.dumps(model))
    model.partial_fit(X[100:], scores[100:] > -4)
    twin.partial_fit(sparse.csr_array(X[100:]), scores[100:] > -4)
    np.testing.assert_allclose(model.m_, twin.m_)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([1, 5, 4000]), st.sampled_from([0.0, 0.3, 1.0]))
def test_sparse_rows_do_the_arithmetic_of_dense_ones(seed, n_rows, density):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6)) * (rng.random((n_rows, 6)) < density)
    rows, w = SparseRows.of_dense(X), rng.normal(size=6) * (rng.random(6) < 0.5)
    np.testing.assert_allclose(rows @ w, X @ w, atol=1e-12)
    np.testing.assert_allclose(X[:, 0] @ rows, X[:, 0] @ X, atol=1e-9)
    np.testing.assert_allclose((rows - w).csr().toarray(), X - w)
