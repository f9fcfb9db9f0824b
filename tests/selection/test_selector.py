"""`BeeSwarmSelector` as its users meet it."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_digits, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastbandit as fb

pytestmark = pytest.mark.filterwarnings("ignore:the chosen features")


def fitted(X, y, groups=None, **options):
    return fb.BeeSwarmSelector(**{"random_state": 0} | options).fit(X, y, groups)


@parametrize_with_checks(
    [fb.BeeSwarmSelector(max_evaluations=30)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "to k-NN, a weight is not a repeated row"
        for kind in ("dense", "sparse")
    },
)
def test_is_an_sklearn_estimator(estimator, check):
    check(estimator)


def test_results_describe_one_search(data):
    X, y = data
    selector = fitted(X, y, tolerance=0)
    assert selector.backend_ == "compiled k-NN"
    options = {"cv": selector.splits_, "scoring": "balanced_accuracy"}
    own = cross_val_score(selector.estimator_, selector.transform(X), y, **options).mean()
    assert selector.best_score_ == pytest.approx(own)
    last = [selector.n_evaluations_, selector.best_score_, selector.support_.sum()]
    assert selector.history_.iloc[-1].tolist() == last
    everything = cross_val_score(selector.estimator_, X, y, **options).mean()
    assert selector.all_features_score_ == pytest.approx(everything)
    assert selector.history_["best_score"].is_monotonic_increasing
    front, scorer = selector.pareto_front_, fb.SubsetScorer(None, X, y, **options)
    assert front["features"].map(len).tolist() == front["n_features"].tolist()
    assert scorer([np.isin(range(12), row) for row in front["features"]]).tolist() == list(
        front["score"]
    )
    assert front["score"].max() == selector.best_score_
    assert selector.feature_frequency_[:3].mean() > selector.feature_frequency_[3:].mean()


def test_in_a_grid_search_with_names(data):
    X = pd.DataFrame(data[0], columns=[f"f{i}" for i in range(12)])
    selector = fb.BeeSwarmSelector(max_evaluations=60, random_state=0)
    pipeline = make_pipeline(selector, LogisticRegression()).set_output(transform="pandas")
    grid = GridSearchCV(pipeline, {"beeswarmselector__max_features": [1, 3]}, cv=2).fit(X, data[1])
    best = pickle.loads(pickle.dumps(grid.best_estimator_))
    assert best[0].transform(X).equals(X.loc[:, best[0].support_])
    assert list(best[1].feature_names_in_) == list(X.columns[best[0].support_])


def test_a_seed_fixes_the_result(data):
    first, second = fitted(*data, n_jobs=1), fitted(*data, n_jobs=2)
    assert first.history_.equals(second.history_)
    assert first.pareto_front_.equals(second.fit(*data).pareto_front_)
    assert not first.history_.equals(fitted(*data, random_state=1).history_)


@pytest.mark.parametrize("d", [1, 2, 4])
@pytest.mark.parametrize("make", [fb.BeeSwarmSelector, fb.BeeSwarmSelector.published])
@pytest.mark.parametrize(
    "options", [{}, {"local_search": "exhaustive"}, {"candidates": "relevant"}]
)
def test_few_features_a_constant_a_tiny_class_and_a_generator(data, d, make, options):
    X, y = data[0][:, :d].copy(), np.array(["no", "yes"], dtype=object)[data[1]]
    X[:, 1:2], y[0] = 7.0, "rare"
    selector = make(cv=KFold(3, shuffle=True, random_state=0).split(X), **options, random_state=0)
    support = selector.fit(X, y).support_
    assert support.any()
    assert not support[1:2].any() or support.sum() == 1


def test_a_messy_table_runs_compiled(messy):
    selector = fitted(*messy, tolerance=0.02)
    assert selector.backend_ == "compiled k-NN"
    assert list(selector.get_feature_names_out()) == ["colour", "size"]
    chosen = selector.set_output(transform="pandas").transform(messy[0])
    assert selector.estimator_.fit(chosen, messy[1]).score(chosen, messy[1]) > 0.9


def test_numbers_held_as_objects_stay_numbers(data):
    X = pd.DataFrame(data[0][:, :4])
    X.iloc[0, 1] = np.nan
    objects = X.astype(object)
    objects.iloc[0, 1] = pd.NA
    assert fitted(objects, data[1]).pareto_front_.equals(fitted(X, data[1]).pareto_front_)


def test_task_follows_the_target():
    X, y = load_diabetes(return_X_y=True)
    counts = np.random.default_rng(0).poisson(12, len(y))
    ages = np.arange(len(y)) % 25 + 18
    cases = [(numbers, "regression") for numbers in (y, counts, ages)]
    cases.append((pd.Series(ages, dtype="category"), "classification"))
    cases.append((y.astype(int) % 26, "classification"))
    for target, task in [*cases, (y > 100, "classification"), (y.astype(str), "classification")]:
        assert fitted(X, target, max_evaluations=1).task_ == task
    assert fitted(*load_digits(return_X_y=True), max_evaluations=1).task_ == "classification"
    assert fitted(X, y > 100, max_evaluations=1, task="regression").scoring_ == "r2"


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error"])
def test_regression_finds_the_true_features(scoring):
    X, y, weights = make_regression(300, 40, n_informative=6, noise=1, coef=True, random_state=1)
    tolerance = 1e-5 if scoring == "r2" else 0.1
    selector = fitted(X, y, estimator=Ridge(0.01), scoring=scoring, tolerance=tolerance)
    assert selector.support_.tolist() == (weights > 0).tolist()


def test_groups_stay_on_one_side(data):
    groups = np.array(list("abcdefghijkl")).repeat(10)
    for y in (data[1], data[0][:, 0]):
        for train, test in fitted(data[0], y, groups, max_evaluations=1, n_repeats=2).splits_:
            assert not set(groups[train]) & set(groups[test])
    with pytest.raises(ValueError, match="group on both sides"), pytest.warns(UserWarning):
        fitted(*data, groups, cv=KFold(5))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    labels=st.lists(st.integers(0, 5), min_size=8, max_size=8),
    keep=st.sets(st.integers(0, 7), max_size=2),
    flippable=st.none() | st.sets(st.integers(0, 7), min_size=3),
    least=st.integers(1, 5),
    slack=st.integers(0, 3),
    local_search=st.sampled_from(["q", "exhaustive"]),
)
def test_no_scored_subset_breaks_a_constraint(labels, keep, flippable, least, slack, local_search):
    labels, random = np.array(labels), np.random.default_rng(0)
    masks = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
    movable = np.isin(labels, labels[list(keep | (flippable or set(range(8))))])
    allowed = {
        tuple(mask)
        for mask in masks
        if least <= mask.sum() <= least + slack
        and mask[list(keep)].all()
        and not (mask & ~movable).any()
        and (np.isin(labels, labels[mask]) == mask).all()
    }
    selector = fb.BeeSwarmSelector(
        min_features=least, max_features=least + slack, feature_groups=labels, keep=keep,
        flippable=flippable, local_search=local_search, random_state=0,
    )  # fmt: skip
    X, y = random.normal(size=(30, 8)), np.arange(30) % 2
    if not allowed:
        with pytest.raises(ValueError, match=r"must stay|no subset"):
            selector.fit(X, y)
        return
    fitness = selector._search(X, y, None).searches[0].fitness
    scored = np.zeros((fitness.n_evaluations, 8), dtype=bool)
    scored[:, fitness.space.columns] = fitness.cache.masks(
        np.arange(len(scored)), fitness.space.bits
    )
    assert len(scored) and set(map(tuple, scored)) <= allowed


def test_constraints_by_name(messy):
    groups = {"place": ["shop", "open"]}
    selector = fitted(*messy, keep="shop", feature_groups=groups, max_features=4)
    assert list(selector.get_feature_names_out()) == ["colour", "size", "shop", "open"]
    assert fitted(*messy, keep=list(messy[0])).support_.all()


def test_a_start_is_scored_first_and_its_unflippable_part_stays(data):
    assert fitted(*data, start=[4, 9], max_evaluations=1).get_support(True).tolist() == [4, 9]
    chosen = set(fitted(*data, start=[4, 9], flippable=[0, 1, 2, 4]).get_support(True))
    assert {9} <= chosen <= {0, 1, 2, 4, 9}


def test_tolerance_takes_the_smallest_subset_within_it(data):
    selector = fitted(*data, tolerance=0.3)
    front = selector.pareto_front_
    smallest = front[front["score"] >= front["score"].max() - 0.3].iloc[0]
    assert tuple(selector.get_support(True)) == smallest["features"]
    assert selector.best_score_ == smallest["score"] < front["score"].max()


def test_the_front_reaches_down_to_one_feature():
    X, y = make_regression(100, 50, n_informative=30, random_state=0)
    selector = fitted(X, y, estimator=Ridge())
    assert selector.pareto_front_["n_features"].tolist() == list(range(1, 51))


def test_each_budget_stops_the_search(data):
    selector = fitted(*data, max_evaluations=37)
    assert 30 <= selector.n_evaluations_ <= 37 and selector.stopped_by_ == "max_evaluations"
    selector = fitted(*data, patience=20)
    assert selector.stopped_by_ == "patience"
    assert 20 <= selector.history_["n_evaluations"].diff().iloc[-1] < 28
    selector = fitted(*data, max_time=1e-9)
    assert (selector.n_evaluations_, selector.stopped_by_) == (1, "max_time")
    assert fitted(*data, max_time=0.05, callback=lambda _: time.sleep(0.01)).n_evaluations_ < 50
    assert fitted(*data, max_iter=2, max_evaluations=None).n_iter_ == 2
    assert fitted(data[0][:, :4], data[1]).stopped_by_ == "exhausted"


def test_a_callback_sees_progress_and_can_stop(data):
    seen = []
    selector = fitted(*data, callback=lambda now: seen.append(now) or now.n_evaluations >= 50)
    assert selector.stopped_by_ == "callback"
    assert seen[-2].n_evaluations < 50 <= seen[-1].n_evaluations == selector.n_evaluations_
    best = selector.pareto_front_.sort_values("score", ascending=False, kind="stable").iloc[0]
    assert tuple(np.flatnonzero(seen[-1].support)) == best["features"]
    assert seen[-1].best_score == best["score"]


def test_progress_bar(data, capsys):
    fitted(*data, max_evaluations=20)
    assert capsys.readouterr().err == ""
    fitted(*data, max_evaluations=20, descend=False, progress=True)
    assert "20/20" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_features": 13}, "X has 12"),
        ({"min_features": 5, "max_features": 4}, "above max_features"),
        ({"max_features": "half"}, "max_features"),
        ({"max_features": 0}, "max_features"),
        ({"keep": [12]}, "keep holds 12"),
        ({"start": ["age"]}, "not a column"),
        ({"flippable": [True]}, "mask of 1"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "two groups"),
        ({"feature_groups": [0, 1]}, "label for each"),
        ({"cv": 1}, "cv"),
        ({"cv": iter(())}, "no splits"),
        ({"cv": [([0, 1], [120])]}, "rows from"),
        ({"cv": [([0.5], [1])]}, "row numbers"),
        ({"cv": [([], [1])]}, "no training rows"),
        ({"scoring": "best"}, "scoring"),
        ({"scoring": ["f1", "accuracy"]}, "one name"),
        ({"estimator": "knn"}, "estimator"),
        ({"estimator": KNeighborsClassifier(500)}, "n_neighbors"),
        ({"estimator": KNeighborsClassifier(algorithm="quick")}, "algorithm"),
        ({"estimator": Ridge(), "task": "classification"}, "for regression"),
        ({"candidates": "some"}, "candidates"),
        ({"epsilon": np.nan}, "epsilon"),
        ({"max_time": 0}, "max_time"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
        ({"callback": 3}, "callback"),
        ({"checkpoint": 3}, "checkpoint"),
    ],
)
def test_bad_settings_are_named_and_change_nothing(data, options, message):
    selector = fb.BeeSwarmSelector(**{"n_jobs": 1} | options)
    with pytest.raises(ValueError, match=message):
        selector.fit(*data)
    assert vars(selector).keys() == selector.get_params(deep=False).keys()


def test_bad_data_is_named(data):
    X, y = data
    dated = pd.DataFrame({"a": X[:, 0], "day": pd.date_range("2020", periods=120)})
    for table, target, message in [
        (np.where(X > 3, np.inf, X), y, "infinity"),
        (X, np.where(y, np.nan, 1), "missing"),
        (X, y * 0, "one class"),
        (X, y * 0 + 0.5, "one value"),
        (X, y[1:], "inconsistent"),
        (dated, y, "'day' holds datetime"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted(table, target)


@pytest.mark.parametrize("classes", [["no", "yes"], [0, 1, 2]])
def test_a_score_of_class_one_says_what_to_use_without_it(data, classes):
    y = np.resize(classes, len(data[0]))
    with pytest.raises(ValueError, match=r"'f1' needs two classes.*use 'f1_macro'"):
        fb.BeeSwarmSelector(scoring="f1").fit(data[0], y)
