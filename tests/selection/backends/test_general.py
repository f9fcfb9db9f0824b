"""Scoring by the estimator itself, and `SubsetScorer`'s own contract."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import fastbandit as fb


class OwnNeighbours(KNeighborsClassifier):
    """A subclass could do anything, so it is never compiled."""


def fitted(estimator, X, y, **options):
    options = {"cv": 2, "max_evaluations": 25, "n_jobs": 1, "random_state": 0} | options
    return fb.BeeSwarmSelector(estimator, **options).fit(X, y)


def test_who_scores_changes_nothing(data):
    compiled, general = fitted(KNeighborsClassifier(), *data), fitted(OwnNeighbours(), *data)
    assert (compiled.backend_, general.backend_) == ("compiled k-NN", "scikit-learn")
    assert compiled.history_.equals(general.history_)
    assert compiled.pareto_front_.equals(general.pareto_front_)


@pytest.mark.parametrize("backend", ["threading", "loky", "dask"])
def test_workers_change_nothing_even_with_an_unseeded_estimator(data, backend, request):
    if backend == "dask":
        client = pytest.importorskip("distributed").Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        request.addfinalizer(client.close)
    alone = fitted(ExtraTreeClassifier(), *data)
    with joblib.parallel_config(backend):
        spread = fitted(ExtraTreeClassifier(), *data, n_jobs=2)
    assert alone.history_.equals(spread.history_)
    assert alone.pareto_front_.equals(spread.pareto_front_)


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
    with pytest.warns(FitFailedWarning, match="4 subsets failed"):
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


@pytest.mark.parametrize("estimator", [None, Ridge(), GaussianNB()])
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
