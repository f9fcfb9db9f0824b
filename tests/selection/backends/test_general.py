"""Scoring by the estimator itself, and `SubsetScorer`'s own contract."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastbandit as fb
from fastbandit.selection.backend import all_results
from fastbandit.selection.backends.general import GeneralScorer
from fastbandit.selection.data.problem import make_problem


class OwnNeighbours(KNeighborsClassifier):
    """A subclass could do anything, so it is never compiled."""


def fitted(estimator, X, y, **options):
    options = {"cv": 2, "max_evaluations": 25, "n_jobs": 1, "random_state": 0} | options
    return fb.BeeSwarmSelector(estimator, **options).fit(X, y)


def test_who_scores_changes_nothing(data):
    options = {"eliminate": False, "race": False}
    compiled = fitted(KNeighborsClassifier(), *data, **options)
    general = fitted(OwnNeighbours(), *data, **options)
    assert (compiled.backend_, general.backend_) == ("compiled k-NN", "scikit-learn")
    assert compiled.history_.equals(general.history_)
    assert compiled.pareto_front_.equals(general.pareto_front_)


class CountedTree(DecisionTreeClassifier):
    fits = 0

    def fit(self, X, y):
        CountedTree.fits += 1
        return super().fit(X, y)


def test_a_slow_estimator_takes_few_fits_and_gives_exact_scores():
    X = np.random.default_rng(0).normal(size=(300, 20))
    y, CountedTree.fits = (X[:, 5] > 0) & (X[:, 11] > -0.5), 0
    y[:15] ^= True
    selector = fitted(CountedTree(max_depth=2), X, y, cv=5, max_evaluations="auto")
    assert selector.get_support(indices=True).tolist() == [5, 11]
    assert selector.n_evaluations_ <= 60 and CountedTree.fits < 5 * selector.n_evaluations_
    for _, (_, score, features) in selector.pareto_front_.iterrows():
        own = cross_val_score(selector.estimator_, X[:, features], y, cv=selector.splits_)
        assert score == pytest.approx(own.mean())


def test_racing_gives_up_only_on_subsets_that_fall_behind(data):
    problem = make_problem(
        OwnNeighbours(), *data, None, None, cv=5, scoring=None, task="auto", seed=0
    )
    backend, masks = (
        GeneralScorer(problem, 1, False),
        np.array([np.arange(12) < 3, np.arange(12) > 2]),
    )
    with backend.working():
        exact = all_results(backend, masks)
        raced = {rows.start: scores[0] for rows, scores in backend.results(masks, exact[0])}
    assert raced[0].tolist() == exact[0].tolist()
    np.testing.assert_array_equal(raced[1], [*exact[1, :2], np.nan, np.nan, np.nan])


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), SVC(kernel="linear"), SVC()])
def test_an_exact_size_starts_from_the_most_important_features(model):
    X = np.random.default_rng(0).normal(size=(200, 15))
    options = {"min_features": 2, "max_features": 2, "max_evaluations": 1}
    selector = fitted(make_pipeline(StandardScaler(), model), X, X[:, 4] > X[:, 9], **options)
    assert selector.get_support(indices=True).tolist() == [4, 9]


def test_a_dataframe_arrives_as_it_was(messy):
    X, y = messy

    def scoring(model, part, target):
        assert part.equals(X.loc[part.index, part.columns])
        return float("colour" in part)

    assert list(fitted(DummyClassifier(), X, y, scoring=scoring).get_feature_names_out()) == [
        "colour"
    ]


def test_gaps_and_several_targets_are_left_to_the_estimator(data):
    X, y = np.where(data[0] > 2.5, np.nan, data[0]), data[1]
    for estimator, table, target in [
        (DecisionTreeClassifier(), X, y),
        (Ridge(), data[0], data[0][:, :2]),
    ]:
        selector = fitted(estimator, table, target)
        own = cross_val_score(
            selector.estimator_, selector.transform(table), target, cv=selector.splits_
        )
        assert selector.best_score_ == pytest.approx(own.mean())


def test_a_wide_sparse_matrix_stays_sparse():
    y = np.arange(80) % 2
    noise = scipy.sparse.random(80, 500, density=0.05, random_state=0)
    X = scipy.sparse.hstack([noise, scipy.sparse.coo_array(np.eye(2)[y])])

    def scoring(model, part, target):
        assert scipy.sparse.issparse(part)
        return model.score(part, target)

    selector = fitted(MultinomialNB(), X, y, scoring=scoring, screen=4)
    assert selector.best_score_ == 1
    assert scipy.sparse.issparse(selector.transform(X))


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: np.nan])
@pytest.mark.parametrize("name", ["accuracy", "log"])
def test_a_failure_is_raised_or_listed_and_never_ranked(data, fault, name):
    X, y = pd.DataFrame(data[0][:, :4], columns=list("abcd")), data[1]

    def scoring(model, part, target):
        return fault() if "a" in part else model.score(part, target) - 5 * (name == "log")

    with pytest.raises(ValueError, match=r"failed on the features \[a"):
        fitted(GaussianNB(), X, y, scoring=scoring)
    with pytest.warns(FitFailedWarning, match=r"\d subsets failed"):
        selector = fitted(GaussianNB(), X, y, scoring=scoring, on_error="skip", start=["a"])
    assert not selector.support_[0]
    assert all("a" in features for features, _ in selector.failures_)
    assert np.isfinite(selector.history_["best_score"]).all()
    with pytest.raises(ValueError, match="every subset"):
        fitted(GaussianNB(), X, y, scoring=scoring, on_error="skip", keep="a")


def test_a_scorer_scores_each_subset_once_and_survives_a_failure(data):
    calls = []

    def scoring(model, part, target):
        calls.append(part.shape[1])
        if len(calls) == 3:
            raise MemoryError
        return part.shape[1]

    scorer = fb.SubsetScorer(DummyClassifier(), *data, cv=2, scoring=scoring, n_jobs=1)
    masks = np.tri(12, dtype=int)[[0, 1, 0, 2]]
    with pytest.raises(ValueError, match="MemoryError"):
        scorer(masks)
    assert scorer(masks).tolist() == [1, 2, 1, 3]
    assert scorer(masks[1]) == 2.0
    assert (calls, scorer.n_evaluations) == ([1, 1, 2, 2, 2, 3, 3], 3)


@pytest.mark.parametrize(
    "estimator", [None, Ridge(), GaussianNB(), LogisticRegression(), OwnNeighbours()]
)
def test_a_scorer_can_be_pickled_and_shared_by_threads(data, estimator):
    masks = np.tri(12, dtype=bool)
    scorer = fb.SubsetScorer(estimator, *data, cv=2, n_jobs=1)
    scorer(masks[0])
    copy = pickle.loads(pickle.dumps(scorer))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(copy, masks)) == pytest.approx(scorer(masks))


def test_a_scorer_is_not_changed_by_later_edits_to_the_data(data):
    X, y = data[0].copy(), data[1].copy()
    expected = fb.SubsetScorer(GaussianNB(), X, y, n_jobs=1)(np.ones(12))
    scorer = fb.SubsetScorer(GaussianNB(), X, y, n_jobs=1)
    X[:], y[:] = 0, 0
    assert scorer(np.ones(12)) == expected


@pytest.mark.parametrize(
    ("mask", "message"),
    [([True], "12 entries"), (np.zeros(12), "at least one"), (np.arange(12), "0 and 1")],
)
def test_a_bad_mask_is_named(data, mask, message):
    with pytest.raises(ValueError, match=message):
        fb.SubsetScorer(None, *data)(mask)
