"""The search and its tables, against plain twins."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_wine, make_classification, make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit

import fastbandit as fb
from fastbandit.selection.data.relevance import rank_features, relieff
from fastbandit.selection.search.cache import SubsetCache
from fastbandit.selection.search.qtable import QTable
from tests.reference import selection_scores
from tests.reference.selection_search import PlainSwarm, cross_validated

QUICK = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def tried(table):
    """Q for each (state, arrival), from the table's chains."""
    found = {}
    for state in np.flatnonzero(table._heads >= 0).tolist():
        link = table._heads[state]
        while link >= 0:
            (arrival, following), value = table._links[link].tolist(), table._values[link]
            found[state, arrival], link = value, following
    return found


def assert_same_search(selector, X, y, score=None):
    stages = selector._search(X, y, None)
    problem, search = stages.problem, stages.searches[0]
    d, cache = X.shape[1], search.fitness.cache
    scorer = fb.SubsetScorer(selector.estimator, X, y, cv=problem.splits, n_jobs=1)
    random = np.random.default_rng(selector.random_state)
    ranks = rank_features(problem, random)[0] if selector.candidates == "relevant" else None
    score = score or (lambda subset: scorer(np.isin(np.arange(d), list(subset))))
    twin = PlainSwarm(score, d, selector, ranks, random, len(y))
    best = twin.run()

    masks = cache.masks(np.arange(len(cache)), np.arange(d))
    subsets = [frozenset(np.flatnonzero(mask).tolist()) for mask in masks]
    assert subsets == list(twin.scores)
    assert cache.scores[: len(cache)].tolist() == list(twin.scores.values())
    assert subsets[search.chosen().entry] == best
    if selector.local_search == "q":
        items = tried(search.local_search.table).items()
        expected = {(state, to): q for state, row in twin.q.items() for to, q in row.items()}
        assert {(subsets[state], subsets[to]): q for (state, to), q in items} == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reward": "accuracy", "learning_rate": 1.0},
        {"epsilon": 0.3, "n_bees": 12},
        {"local_search": "exhaustive", "max_iter": 5, "n_bees": 3},
        {"lookahead": False},
        {"lookahead": False, "revisit": False, "candidates": "differing"},
        {"candidates": "differing"},
        {"candidates": "relevant", "n_candidates": 4},
        {"candidates": "random", "n_candidates": 3},
        {"candidates": "learned", "n_candidates": 3, "revisit": False, "epsilon": 0.1},
    ],
    ids=str,
)
@pytest.mark.parametrize("d", [4, 13])
def test_search_equals_twin(options, d):
    X, y = load_wine(return_X_y=True)
    options = {"max_iter": 9, "local_iter": 4, "n_bees": 6, "random_state": d} | options
    assert_same_search(fb.BeeSwarmSelector.published(**options), X[:, :d], y)


def test_search_over_several_words_equals_twin():
    X, y = make_classification(60, 140, random_state=0)
    options = {"candidates": "learned", "max_iter": 2, "local_iter": 4, "random_state": 0}
    assert_same_search(fb.BeeSwarmSelector.published(**options), X, y)


def test_learned_single_flips_on_many_rows_equal_twin():
    X, y = make_classification(1000, 30, random_state=0)
    options = {"candidates": "learned", "max_iter": 2, "n_bees": 2, "random_state": 0}
    assert_same_search(fb.BeeSwarmSelector.published(**options), X, y)


def test_search_equals_twin_that_calls_sklearn(data):
    X, y = data[0][:, :7], data[1]
    cv = ShuffleSplit(2, test_size=0.3, random_state=0)
    selector = fb.BeeSwarmSelector.published(cv=cv, max_iter=2, n_bees=3, random_state=0)
    assert_same_search(selector, X, y, cross_validated(selector.estimator, X, y, cv))


def test_published_settings_find_the_published_optimum_of_wine():
    X, y = load_wine(return_X_y=True)
    selector = fb.BeeSwarmSelector.published(max_iter=30, random_state=0).fit(X, y)
    assert round(100 * selector.best_score_, 2) == 95.56
    everything = fb.SubsetScorer(selector.estimator, X, y, cv=selector.cv)(np.ones(13, bool))
    assert round(100 * everything, 2) == 81.67


def test_learned_flips_beat_random_ones_and_all_flips_on_one_budget():
    X, y = make_regression(300, 120, n_informative=15, random_state=0)

    def mean_score(candidates):
        options = {
            "estimator": Ridge(),
            "candidates": candidates,
            "max_features": 15,
            "max_evaluations": 800,
        }
        fits = [fb.BeeSwarmSelector(**options, random_state=seed).fit(X, y) for seed in range(8)]
        return np.mean([fit.best_score_ for fit in fits])

    assert mean_score("learned") > max(mean_score("random"), mean_score("all")) + 0.01


def test_very_many_candidates_do_not_spend_the_budget_in_a_few_steps():
    X, y = make_regression(500, 60, n_informative=20, noise=20, random_state=0)
    selector = fb.BeeSwarmSelector(Ridge(), n_candidates=10_000, random_state=0)
    assert selector.fit(X, y).best_score_ > 0.99


@pytest.mark.parametrize("local_search", ["q", "exhaustive"])
def test_an_exact_size_finds_the_best_of_that_size(local_search):
    X, y = load_breast_cancer(return_X_y=True)
    X, y = X[::3, :10], y[::3]
    sizes = {"min_features": 3, "max_features": 3}
    selector = fb.BeeSwarmSelector(**sizes, local_search=local_search, random_state=0).fit(X, y)
    masks = [np.isin(np.arange(10), three) for three in itertools.combinations(range(10), 3)]
    assert selector.best_score_ == fb.SubsetScorer(None, X, y, cv=selector.splits_)(masks).max()
    assert selector.pareto_front_["n_features"].tolist() == [3]


@QUICK
@given(d=st.sampled_from([1, 5, 63, 64, 65, 200]), seed=st.integers(0, 99), collide=st.booleans())
def test_cache_numbers_subsets_as_a_dict_does(d, seed, collide):
    random = np.random.default_rng(seed)
    weights = random.integers(1, 4, size=d)
    cache, numbers, subset = SubsetCache(weights), {}, random.random(d) < 0.5
    if collide:
        cache._codes %= 2
    for _ in range(30):
        flips = np.array([random.choice(d + 2, 2, replace=False) - 2 for _ in range(7)]).clip(-1)
        masks = subset ^ (flips[..., None] == np.arange(d)).any(axis=1)
        known = [numbers.get(mask.tobytes(), -1) for mask in masks]
        assert cache.locate(subset, flips, insert=False).tolist() == known
        entries = cache.locate(subset, flips)
        assert entries.tolist() == [numbers.setdefault(m.tobytes(), len(numbers)) for m in masks]
        assert (cache.masks(entries, np.arange(d)) == masks).all()
        assert (cache.sizes[entries] == masks @ weights).all()
        subset = masks[0]


def test_scores_equal_but_for_summation_tie_and_the_smaller_subset_wins():
    cache = SubsetCache(np.ones(3, dtype=np.int64))
    entries = cache.locate(np.array([True, True, False]), np.array([[2], [0]]))
    cache.store(entries, np.array([0.1 + 0.2 + 0.3, 0.3 + 0.2 + 0.1]))
    assert cache.scores[:2].tolist() == [0.6, 0.6]
    assert cache.best == entries[1]


def test_bellman_update_by_hand():
    table = QTable(n_actions=2, rate=0.5, gamma=0.5)
    table.update(5000, 1, -1.0)
    table.update(1, 5000, 1.0)  # the untried action there is worth 0
    table.update(5000, 2, -3.0)
    table.update(1, 5000, 1.0)  # now both are tried, and the best is worth -0.5
    assert tried(table) == {(5000, 1): -0.5, (5000, 2): -1.5, (1, 5000): 0.625}


@QUICK
@given(n=st.integers(4, 70), d=st.integers(3, 40), n_classes=st.sampled_from([0, 2, 7]))
def test_relieff_equals_twin(n, d, n_classes):
    random = np.random.default_rng([n, d])
    X = random.random((n, d))
    X[:, 0] = random.integers(4, size=n)
    y = random.permutation(n) % n_classes if n_classes else random.normal(size=n)
    expected = selection_scores.relieff(X, y, n_classes > 0)
    np.testing.assert_allclose(relieff(X, y, n_classes > 0), expected, atol=1e-6)


@pytest.mark.parametrize("classify", [True, False])
def test_wide_data_is_screened_without_losing_an_interaction(classify):
    X = np.random.default_rng(0).uniform(-1, 1, size=(600, 200))
    product = X[:, 17] * X[:, 150]
    selector = fb.BeeSwarmSelector(max_evaluations=1500, random_state=0)
    assert selector.fit(X, product > 0 if classify else product).get_support(True).tolist() == [
        17,
        150,
    ]
