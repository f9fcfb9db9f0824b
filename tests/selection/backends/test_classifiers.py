"""Compiled logistic regression, LDA and naive Bayes, and every compiled score, against sklearn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, RobustScaler, StandardScaler

import fastbandit as fb
from fastbandit.selection import preprocessing
from fastbandit.selection.backends.logistic import LogisticScorer
from fastbandit.selection.backends.metrics import NEEDS
from tests.reference.selection_scores import subset_scores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BINARY_ONLY = ("f1", "precision", "recall", "roc_auc", "average_precision")


def logistic(**options):
    return LogisticRegression(**{"solver": "newton-cholesky", "tol": 1e-10} | options)


MODELS = {
    "compiled logistic": logistic(),
    "compiled LDA": LinearDiscriminantAnalysis(),
    "compiled naive Bayes": GaussianNB(),
    "compiled k-NN": KNeighborsClassifier(),
}


def problem(n, d, n_classes, seed=0):
    random = np.random.default_rng([n, d, seed])
    X = random.normal(size=(n, d))
    y = (X @ random.normal(size=(d, n_classes)) + 2 * random.gumbel(size=(n, n_classes))).argmax(1)
    y[: 4 * n_classes] = np.arange(4 * n_classes) % n_classes
    return X * random.uniform(0.3, 3, d) + 1, y, random.uniform(0.2, 3, n)


def assert_equals_sklearn(backend, model, X, y, masks, scoring="neg_log_loss", weights=None):
    scorer = fb.SubsetScorer(model, X, y, cv=2, scoring=scoring, sample_weight=weights)
    assert scorer.backend == backend
    expected = subset_scores(model, X, y, scorer.splits, masks, scoring, weights=weights)
    tolerance = 3e-6 if backend == "compiled logistic" else 1e-7
    np.testing.assert_allclose(scorer(masks), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("scoring", NEEDS)
@pytest.mark.parametrize("backend", MODELS)
def test_every_score_equals_sklearn(backend, scoring):
    for n_classes in (2,) if scoring in BINARY_ONLY else (2, 4):
        X, y, weights = problem(150, 4, n_classes)
        masks = np.tri(4, dtype=bool)[1::2]
        assert_equals_sklearn(backend, MODELS[backend], X, y, masks, scoring, weights)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    backend=st.sampled_from(list(MODELS)[:3]),
    n=st.integers(30, 300),
    d=st.integers(1, 25),
    n_classes=st.integers(2, 4),
    unlike=st.sampled_from([0.05, 0.5]),
)
def test_any_shape_equals_sklearn(backend, n, d, n_classes, unlike):
    (X, y, _), random = problem(n, d, n_classes), np.random.default_rng(n)
    masks = (random.random(d) < 0.6) ^ (random.random((1 + n % 10, d)) < unlike)
    masks[:, 0] = True
    # LDA without enough rows is so sure of itself that only its labels can be compared.
    scoring = "accuracy" if backend == "compiled LDA" and n < 4 * d else "neg_brier_score"
    assert_equals_sklearn(backend, MODELS[backend], X, y, masks, scoring)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"C": 1e-3},
        {"C": 300.0},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {0: 5.0, 1: 0.5}},
    ],
    ids=str,
)
def test_logistic_settings_equal_sklearn(options, n_classes):
    X, y, weights = problem(200, 5, n_classes)
    masks = ~np.eye(5, dtype=bool)[:3]
    assert_equals_sklearn("compiled logistic", logistic(**options), X, y, masks, weights=weights)


def test_logistic_known_answer():
    # Hardly penalised, the fit on a coin gives each side its own frequency: 1/4 and 3/4.
    X, y = np.repeat([[0.0], [1.0]], 4, axis=0), np.array([0, 0, 0, 1, 0, 1, 1, 1])
    splits, model = [(np.arange(8), np.array([0, 7]))], LogisticRegression(C=1e9)
    scorer = fb.SubsetScorer(model, X, y, cv=splits, scoring="neg_log_loss")
    assert scorer([True]) == pytest.approx(np.log(0.75), abs=1e-6)


def test_unscaled_and_nearly_separable_data_equals_sklearn():
    X, y = load_breast_cancer(return_X_y=True)
    masks = np.tri(30, dtype=bool)[2::9]
    assert_equals_sklearn("compiled logistic", logistic(), X, y, masks, "neg_brier_score")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_float64_fallback_equals_sklearn(monkeypatch, n_classes):
    def gives_up(tables, masks, scratch, solutions, unfinished, out):
        unfinished[:] = True
        return 0

    monkeypatch.setattr(f"{LogisticScorer.__module__}.decide", gives_up)
    X, y, weights = problem(100, 4, n_classes)
    for model in (logistic(), logistic(fit_intercept=False)):
        masks = np.tri(4, dtype=bool)
        assert_equals_sklearn("compiled logistic", model, X, y, masks, weights=weights)


@pytest.mark.parametrize("backend", list(MODELS)[:3])
def test_constant_and_collinear_columns_equal_sklearn(backend):
    X, y, _ = problem(120, 3, 3)
    X = np.column_stack([X, X[:, 0], X[:, 1] - X[:, 2], np.full(120, 2.0)])
    assert_equals_sklearn(backend, MODELS[backend], X, y, np.tri(6, dtype=bool)[2:])


@pytest.mark.parametrize("backend", list(MODELS)[:3])
def test_tables_too_large_to_keep_are_rebuilt(monkeypatch, backend):
    monkeypatch.setattr(preprocessing, "TABLE_BYTES", 1000)
    X, y, _ = problem(120, 6, 2)
    assert_equals_sklearn(backend, MODELS[backend], X, y, np.tri(6, dtype=bool)[1:4, ::-1])


class Rebuilt:
    """Builds the pipeline for each subset afresh."""

    def __init__(self, model, **encoding):
        self.model, self.encoding = model, {"handle_unknown": "ignore"} | encoding

    def __call__(self, columns):
        numbers = [name for name in ("noise", "size") if name in columns]
        categories = [name for name in ("colour", "shop") if name in columns]
        steps = make_column_transformer(
            (make_pipeline(SimpleImputer(), RobustScaler()), numbers),
            (OneHotEncoder(**self.encoding, sparse_output=False), categories),
            remainder=StandardScaler(),
        )
        return make_pipeline(steps, self.model)


@pytest.mark.parametrize(
    ("backend", "build"),
    [
        ("compiled logistic", Rebuilt(logistic())),
        ("compiled logistic", Rebuilt(logistic(), drop="first", min_frequency=6)),
        ("compiled LDA", Rebuilt(LinearDiscriminantAnalysis())),
        ("compiled naive Bayes", Rebuilt(GaussianNB())),
        ("compiled linear", Rebuilt(Ridge())),
        ("compiled k-NN", Rebuilt(KNeighborsRegressor(), drop="first")),
    ],
)
def test_one_hot_categories_equal_sklearn(messy, backend, build):
    X, y = messy[0].drop(columns="count"), (messy[1] == "yes") * 1
    X = X.assign(colour=X["colour"].fillna("none"), open=np.random.default_rng(0).random(len(y)))
    if backend != "compiled k-NN":
        X.loc[0, "colour"] = "only once"
    scoring = "r2" if backend in ("compiled linear", "compiled k-NN") else "neg_brier_score"
    scorer = fb.SubsetScorer(build(X.columns), X, y, cv=2, scoring=scoring)
    assert scorer.backend == backend
    for mask in np.array([[1, 1, 1, 1, 1], [0, 1, 0, 0, 1], [0, 0, 1, 1, 1]], dtype=bool):
        part = X.loc[:, mask]
        expected = cross_val_score(build(part), part, y, cv=scorer.splits, scoring=scoring)
        assert scorer(mask) == pytest.approx(expected.mean(), abs=3e-6)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error"])
@pytest.mark.parametrize(
    ("backend", "model"), [("compiled linear", Ridge()), ("compiled k-NN", KNeighborsRegressor())]
)
def test_weighted_regression_equals_sklearn(backend, model, scoring):
    X, _, weights = problem(100, 5, 2)
    y = X[:, 0] + X[:, 4]
    assert_equals_sklearn(backend, model, X[:, :4], y, np.tri(4, dtype=bool), scoring, weights)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(solver="liblinear"),
        LogisticRegression(C=np.inf),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5),
    ],
)
def test_other_settings_go_to_sklearn(data, model):
    assert fb.SubsetScorer(model, *data).backend == "scikit-learn"
