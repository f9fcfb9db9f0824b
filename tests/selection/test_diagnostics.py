"""The warnings of `fit`: each comes when it should, and not otherwise."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import fastbandit as fb
from fastbandit.selection.diagnostics import SelectionWarning

pytestmark = pytest.mark.filterwarnings("error")


def fitted(X, y, groups=None, **options):
    return fb.BeeSwarmSelector(random_state=0, n_jobs=1, **options).fit(X, y, groups)


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, (200, 10)),
        ({}, (80, 400)),
        ({"estimator": Ridge()}, (300, 30)),
        ({"estimator": Ridge(), "scoring": "neg_median_absolute_error"}, (100, 4)),
        ({"estimator": LogisticRegression(), "scoring": "roc_auc"}, (300, 30)),
        ({"estimator": LogisticRegression(), "scoring": "neg_log_loss"}, (300, 30)),
    ],
)
def test_noise_is_called_chance_and_a_signal_is_not(options, shape):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2
    with pytest.warns(SelectionWarning, match="no better than chance"):
        fitted(X, y, **options)
    X[:, 0] += 4 * y
    assert fitted(X, y, **options).support_[0]


def test_rows_in_groups_are_called_a_leak_until_the_groups_are_given():
    random, groups = np.random.default_rng(0), np.arange(300) // 10
    X = random.normal(size=(30, 5))[groups] + 0.1 * random.normal(size=(300, 5))
    with pytest.warns(SelectionWarning, match="on shuffled folds but .* contiguous"):
        fitted(X, groups % 2)
    with pytest.warns(SelectionWarning, match="no better than chance"):
        fitted(X, groups % 2, groups)


@pytest.mark.parametrize("classes", [True, False])
def test_a_table_sorted_by_its_target_is_no_leak(classes):
    X = np.random.default_rng(0).normal(size=(300, 4))
    y = X[:, 0] > 0 if classes else X[:, 0]
    order = np.argsort(y, kind="stable")
    assert fitted(X[order], y[order]).support_[0]


def test_too_little_time_is_said_and_enough_is_not(data):
    with pytest.warns(SelectionWarning, match="time limit stopped the search after 1 of the 720"):
        fitted(*data, max_time=1e-9)
    assert fitted(*data, max_time=600).stopped_by_ == "max_evaluations"
