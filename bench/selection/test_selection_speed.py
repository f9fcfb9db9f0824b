"""Whole fits, beside scikit-learn on the very subsets that they scored."""

import functools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from bench.selection.common import Recording, compile_kernels
from fastbandit.selection.data.columns import take
from tests.reference.selection_search import PlainSwarm, cross_validated

pytestmark = pytest.mark.filterwarnings("ignore:the chosen features")
OURS = "fastbandit"
default = functools.partial(Recording, n_jobs=1, random_state=0)
paper = functools.partial(Recording.published, n_jobs=1, random_state=0)


def classes(*shape, **options):
    return make_classification(*shape, **{"n_informative": 20, "random_state": 0} | options)


def messy():
    X, y = classes(2000, 30, n_informative=10)
    table = pd.DataFrame(X).mask(np.random.default_rng(0).random(X.shape) < 0.05)
    return table.assign(**{f"{i}": pd.qcut(table.pop(i), 4) for i in range(10)}).rename(
        columns=str
    ), y


# Each has its data, its selector, and how many of its subsets the baseline is timed on.
WORK = {
    "sonar, 208 rows: the paper's": ("sonar", paper, 20),
    "german, 1,000 rows: the paper's": ("german", paper, 20),
    "waveform, 5,000 rows: the paper's, 1 iteration": ("waveform", lambda: paper(max_iter=1), 16),
    "sonar: default": ("sonar", default, 20),
    "german: default": ("german", default, 20),
    "waveform: default, which samples rows": ("waveform", default, 8),
    "waveform: `subsample=None`": ("waveform", lambda: default(subsample=None), 8),
    "wine, 178 rows: default": ("wine", default, 20),
    "50,000 × 50: `subsample=None`, 49 subsets of about 22": (
        lambda: classes(50_000, 50),
        lambda: default(start=range(22), max_evaluations=49, descend=False, subsample=None),
        1,
    ),
    "10,000 × 100: `Ridge`": (
        lambda: make_regression(10_000, 100, n_informative=50, noise=10, random_state=0),
        lambda: default(Ridge()),
        20,
    ),
    "1,000 × 40: `LogisticRegression`": (
        lambda: classes(1000, 40),
        lambda: default(LogisticRegression()),
        20,
    ),
    "1,000 × 40: the same, scaled, by ROC AUC": (
        lambda: classes(1000, 40),
        lambda: default(make_pipeline(StandardScaler(), LogisticRegression()), scoring="roc_auc"),
        20,
    ),
    "20,000 × 50: `LogisticRegression`, `subsample=None`": (
        lambda: classes(20_000, 50),
        lambda: default(LogisticRegression(), subsample=None),
        8,
    ),
    "1,000 × 40: `LogisticRegression`, 4 classes": (
        lambda: classes(1000, 40, n_classes=4),
        lambda: default(LogisticRegression()),
        10,
    ),
    "wine: the same, scaled, 3 classes": (
        "wine",
        lambda: default(make_pipeline(StandardScaler(), LogisticRegression())),
        10,
    ),
    "1,000 × 40: `GaussianNB`": (lambda: classes(1000, 40), lambda: default(GaussianNB()), 20),
    "1,000 × 40: `LinearDiscriminantAnalysis`": (
        lambda: classes(1000, 40, n_redundant=0),
        lambda: default(LinearDiscriminantAnalysis()),
        20,
    ),
    "1,000 × 30: default, regression": (
        lambda: make_regression(1000, 30, random_state=0),
        default,
        10,
    ),
    "2,000 × 30: default, gaps and categories": (messy, default, 6),
    "2,000 × 30: default, 26 classes": (lambda: classes(2000, 30, n_classes=26), default, 10),
    "sonar: default, leave-one-out": (
        "sonar",
        lambda: default(cv=LeaveOneOut(), scoring="accuracy"),
        2,
    ),
}


@pytest.fixture(scope="module")
def fitted():
    """Selectors by work, so that a baseline's cell can reuse the fit that was timed before it."""
    compile_kernels()
    return {}


@pytest.mark.parametrize("contender", [OURS, "`cross_val_score`"])
@pytest.mark.parametrize("work", WORK)
def test_per_subset(measure, dataset, fitted, work, contender):
    source, make, n_samples = WORK[work]
    X, y = dataset(source) if isinstance(source, str) else source()
    time = functools.partial(
        measure, "selection-subset", work, contender, unit="subset", warm_up=False
    )
    if contender == OURS:
        repeats = 3 if len(y) <= 1000 or "Ridge" in work else 1
        fitted[work] = time(
            lambda: make().fit(X, y), units=lambda s: s.n_evaluations_, repeats=repeats
        )
        assert fitted[work].backend_.startswith("compiled")
        return
    selector = fitted.get(work) or make().fit(X, y)
    parts = [take(X, columns=mask) for mask in selector.scored(n_samples)]
    options = {"cv": selector.splits_, "scoring": selector.scoring_}
    scores = time(
        lambda: [cross_val_score(selector.estimator_, part, y, **options).mean() for part in parts],
        units=n_samples,
        repeats=2 if len(y) <= 1000 else 1,
    )
    assert max(scores) < selector.best_score_ + 0.04  # scikit-learn breaks ties its own way


@pytest.mark.parametrize("contender", [OURS, "plain twin"])
def test_twin(measure, dataset, fitted, contender):
    X, y = dataset("sonar")
    selector = paper(max_iter=1, n_bees=1, local_iter=6)
    work = "sonar: the paper's, 1 bee for 6 steps"
    time = functools.partial(measure, "selection-twin", work, contender, unit="fit")
    if contender == OURS:
        assert time(lambda: selector.fit(X, y)).n_evaluations_ > 200
        return
    twin = PlainSwarm(cross_validated(selector.estimator, X, y, selector.cv), 60, selector)
    best = time(twin.run, repeats=1, warm_up=False)
    assert sorted(best) == selector.fit(X, y).get_support(indices=True).tolist()


@pytest.mark.parametrize("contender", [OURS, "bare loop of `fit` and `score`"])
def test_general(measure, contender):
    X, y = classes(1000, 40)
    selector = default(
        DecisionTreeClassifier(max_depth=2), race=False, tolerance=0, max_evaluations=40
    ).fit(X, y)
    masks = selector.scored(selector.n_evaluations_)

    def bare():
        return max(
            np.mean(
                [
                    clone(selector.estimator).fit(part[train], y[train]).score(part[test], y[test])
                    for train, test in selector.splits_
                ]
            )
            for part in (X[:, mask] for mask in masks)
        )

    run = (lambda: selector.fit(X, y).best_score_) if contender == OURS else bare
    work, options = "1,000 × 40: a shallow tree, `race=False`", {"unit": "subset", "repeats": 3}
    best = measure("selection-general", work, contender, run, units=len(masks), **options)
    assert best == pytest.approx(selector.best_score_)
