"""The compiled linear scorer, against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fastbandit as fb
from fastbandit.selection import preprocessing
from tests.reference.selection_scores import subset_scores

MODELS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    Ridge(),
    Ridge(0.01, fit_intercept=False),
    make_pipeline(StandardScaler(), Ridge(30.0)),
    make_pipeline(MinMaxScaler(), LinearRegression()),
]
SCORINGS = [None, "neg_root_mean_squared_error", "neg_mean_absolute_error"]


def assert_equals_sklearn(model, X, y, masks, scoring=None, rtol=1e-8):
    scorer = fb.SubsetScorer(model, X, y, cv=2, scoring=scoring)
    assert scorer.backend == "compiled linear"
    expected = subset_scores(model, X, y, scorer.splits, masks, scoring)
    np.testing.assert_allclose(scorer(masks), expected, rtol=rtol, atol=1e-10)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    model=st.sampled_from(MODELS),
    scoring=st.sampled_from(SCORINGS),
    n=st.integers(8, 200),
    d=st.integers(1, 50),
    unlike=st.sampled_from([0.03, 0.5]),
)
def test_any_shape_equals_sklearn(model, scoring, n, d, unlike):
    random = np.random.default_rng([n, d])
    X = random.normal(size=(n, d)) + 2
    y = X @ random.normal(size=d) + random.normal(size=n)
    masks = (random.random(d) < 0.6) ^ (random.random((10, d)) < unlike)
    masks[:, 0] = True
    assert_equals_sklearn(model, X, y, masks, scoring, rtol=1e-6)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_collinear_columns_equal_sklearn(model, scoring):
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 80))
    dummies = np.eye(3)[random.integers(3, size=80)]
    rare = np.arange(80) == 5
    X = np.column_stack([a, b, a, a + b, a + 1e-4 * c, np.full(80, 0.1), rare, dummies])
    y = a - b + dummies[:, 0] + random.normal(size=80)
    assert_equals_sklearn(model, X, y, ~np.eye(10, dtype=bool) & (np.tri(10, k=3) > 0), scoring)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()])
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_offsets_and_scales_equal_sklearn(model):
    random = np.random.default_rng(0)
    Z = random.normal(size=(100, 5))
    X, y = Z * [1, 1e-4, 1e4, 1e8, 1] + [1e8, 0, 0, 0, 0], Z.sum(axis=1) + 1e6
    # Scales 10¹² apart leave any solver by singular values about five digits.
    assert_equals_sklearn(model, X, y, ~np.eye(5, dtype=bool), rtol=1e-5)


def test_known_answer():
    X, y = np.array([[0.0], [1], [2], [3]]), np.array([0.0, 1, 5, 7])
    # Fitted on each half, the lines are y = 2x + 1 and y = x.
    scorer = fb.SubsetScorer(
        LinearRegression(), X, y, cv=KFold(2), scoring="neg_mean_squared_error"
    )
    assert scorer([True]) == -(1 + 4 + 9 + 16) / 4


def test_tables_too_large_to_keep_are_rebuilt(monkeypatch, data):
    monkeypatch.setattr(preprocessing, "TABLE_BYTES", 1000)
    X = np.column_stack([data[0], data[0][:, 3]])
    assert_equals_sklearn(
        LinearRegression(), X, data[1], np.tri(13, dtype=bool)[5:] ^ (np.arange(13) < 2)
    )


@pytest.mark.parametrize("model", [Ridge(positive=True), Ridge(solver="sag"), Ridge(0.0)])
def test_other_settings_go_to_sklearn(data, model):
    assert fb.SubsetScorer(model, *data).backend == "scikit-learn"


def test_a_nearly_perfect_fit_keeps_its_digits():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3))
    y, masks = 1e9 * X[:, 1] + random.normal(size=200), np.tri(3, dtype=bool)
    assert_equals_sklearn(LinearRegression(), X, y, masks, "neg_mean_squared_error", rtol=1e-5)
