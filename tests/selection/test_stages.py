"""Tall tables, searched on samples that grow."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

import fastbandit as fb
from fastbandit.selection import stages
from fastbandit.selection.data.splits import sampled


@pytest.fixture(scope="module")
def tall():
    """Two strong features, and one that only many rows can show."""
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 8))
    return X, X[:, :3] @ [2, 2, 0.15] + random.logistic(size=20_000) > 0


def fitted(X, y, estimator=None, **options):
    return fb.BeeSwarmSelector(estimator, random_state=0, n_jobs=1, **options).fit(X, y)


def test_a_weak_feature_is_found_and_the_score_is_exact_on_all_rows(tall):
    (X, y), model = tall, LogisticRegression(tol=1e-8)
    selector = fitted(X, y, model, scoring="neg_log_loss", subsample=200)
    assert selector.support_[:3].all() and selector.support_.sum() <= 4
    assert sum(map(len, selector.splits_[0])) == len(y) == selector.pareto_front_["n_rows"].max()
    options = {"cv": selector.splits_, "scoring": "neg_log_loss"}
    for table, score in (
        (selector.transform(X), selector.best_score_),
        (X, selector.all_features_score_),
    ):
        assert score == pytest.approx(cross_val_score(model, table, y, **options).mean(), abs=1e-6)


def test_a_feature_that_the_sample_missed_is_added_without_all_the_rest():
    X = np.random.default_rng(0).integers(2, size=(4000, 16)).astype(float)
    X[:, 1] = np.arange(4000) % 250 == 0
    selector = fitted(X, X[:, 0] + X[:, 1] > 0, LogisticRegression(C=100), subsample=100)
    assert selector.get_support(indices=True).tolist() == [0, 1]


def test_neighbours_stop_at_a_sample_and_say_which(tall, monkeypatch):
    monkeypatch.setattr(stages, "_FIRST_ROWS", 1000)
    monkeypatch.setattr(stages, "_MOST_NEIGHBOUR_ROWS", 3000)
    selector = fitted(*tall)
    assert selector.support_[:2].all() and 3000 <= sum(map(len, selector.splits_[0])) <= 3004
    options = {"cv": selector.splits_, "scoring": selector.scoring_}
    own = cross_val_score(selector.estimator_, selector.transform(tall[0]), tall[1], **options)
    assert selector.best_score_ == pytest.approx(own.mean())


@pytest.mark.parametrize("most", [1, 5, 40])
def test_the_stages_share_one_budget(tall, most):
    assert fitted(*tall, LogisticRegression(), max_evaluations=most).n_evaluations_ <= most


def test_a_time_limit_leaves_time_for_all_rows(tall, monkeypatch):
    now = []  # a second for each batch
    monkeypatch.setattr(stages.Clock, "__call__", lambda _: len(now))
    options = {"max_time": 60, "max_evaluations": None, "callback": now.append}
    selector = fitted(np.tile(tall[0], 2), tall[1], LogisticRegression(), **options)
    assert selector.stopped_by_ == "max_time" and sum(map(len, selector.splits_[0])) == 20_000


def test_a_slow_estimator_resumes_every_stage(tall, tmp_path):
    X, y = tall[0][:1000, :4], tall[1][:1000]
    options = {"subsample": 100, "checkpoint": tmp_path / "search.db", "cv": 3}
    first, second = (fitted(X, y, DecisionTreeClassifier(max_depth=3), **options) for _ in "ab")
    assert first.pareto_front_.equals(second.pareto_front_)


def test_a_sample_keeps_every_class_in_every_part():
    strata, priorities = (np.arange(1000) % 250 == 0) * 1, np.random.default_rng(0).random(1000)
    ((train, test),) = sampled([(np.arange(700), np.arange(700, 1000))], 0.1, priorities, strata)
    assert (np.bincount(strata[train]).tolist(), np.bincount(strata[test]).tolist()) == (
        [70, 1],
        [30, 1],
    )
    assert train.max() < 700 <= test.min()
