"""What the default choice keeps and drops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

import fastbandit as fb
from fastbandit.selection.search.choice import noise_allowances

pytestmark = pytest.mark.filterwarnings("ignore:the chosen features")


def fitted(X, y, estimator=None):
    return fb.BeeSwarmSelector(estimator, random_state=0).fit(X, y)


def test_each_condition_binds_in_turn():
    means, wobble = np.array([0.50, 0.80, 0.81, 0.90]), np.array([0.0001, 1, 1, 0])
    scores = means[:, None] + wobble[:, None] * [-1, 1]
    allowances = noise_allowances(scores, np.arange(1, 5), best=3, baseline=0.885, overlap=0.5)
    assert allowances == pytest.approx([0.0001 * 31.8205, 0.015, 0.2 * 0.01, 0], abs=1e-6)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(d=st.integers(1, 12), n=st.integers(20, 150), model=st.sampled_from([None, Ridge()]))
def test_the_choice_never_scores_below_all_features(d, n, model):
    random = np.random.default_rng([d, n])
    X = random.normal(size=(n, d))
    selector = fitted(X, X @ random.normal(size=d) ** 3 + random.normal(size=n), model)
    assert selector.best_score_ >= selector.all_features_score_


def test_features_that_matter_are_kept_and_noise_is_not():
    sizes = []
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(1000, 31))
        X, noise = X[:, 1:], X[:, 0]
        assert fitted(X, X.sum(axis=1) + noise, Ridge()).support_.all()
        support = fitted(X, X[:, :4].sum(axis=1) + noise, Ridge()).support_
        assert support[:4].all()
        sizes.append(support.sum())
    assert np.median(sizes) == 4


def test_screening_is_undone_when_every_feature_matters():
    X = np.random.default_rng(0).normal(size=(600, 150))
    selector = fitted(X, X.sum(axis=1), Ridge())
    assert selector.support_.all() and selector.best_score_ == selector.all_features_score_ > 0.99
    assert selector.pareto_front_["n_features"].iloc[-1] == 150


@pytest.mark.parametrize(
    ("estimator", "scoring"), [(None, "neg_log_loss"), (LogisticRegression(), "roc_auc")]
)
def test_a_rare_class_is_found(estimator, scoring):
    random = np.random.default_rng(1)
    X = random.normal(size=(3000, 10))
    selector = fitted(X, random.random(3000) < expit(X[:, :2].sum(axis=1) - 4.5), estimator)
    assert (selector.backend_, selector.scoring_) == ("compiled logistic", scoring)
    assert selector.support_[:2].all() and selector.support_.sum() <= 5


def test_a_rare_class_that_no_line_separates_keeps_its_neighbours():
    X = np.random.default_rng(0).normal(size=(1000, 5))
    selector = fitted(X, np.hypot(X[:, 1], X[:, 3]) < 0.4)
    assert selector.backend_ == "compiled k-NN"
    assert selector.get_support(indices=True).tolist() == [1, 3]
