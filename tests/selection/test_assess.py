"""Held-out estimates, the plots, and the command that shows them."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit, cross_val_score

import fastbandit as fb
from fastbandit.cli import main


def test_assess_equals_nested_cross_validation(data):
    X, y = data
    selector = fb.BeeSwarmSelector(max_evaluations=50, random_state=3)
    outer = list(StratifiedKFold(3).split(X, y))
    result = fb.assess(selector, X, y, cv=outer)
    assert not hasattr(selector, "support_")
    supports = []
    for fold, (train, test) in enumerate(outer):
        inner = clone(selector).set_params(random_state=4 + fold).fit(X[train], y[train])
        supports.append(inner.support_)
        for name, table in (("score", inner.transform(X)), ("all_features_score", X)):
            options = {"cv": [(train, test)], "scoring": "balanced_accuracy"}
            expected = cross_val_score(inner.estimator_, table, y, **options)[0]
            assert result.folds[name][fold] == pytest.approx(expected)
    assert result.feature_frequency.tolist() == np.mean(supports, axis=0).tolist()
    assert f"{result.score:.4g}" in str(result)


def test_noise_looks_good_to_the_search_but_not_held_out():
    X, y = np.random.default_rng(0).normal(size=(100, 300)), np.arange(100) % 2
    result = fb.assess(fb.BeeSwarmSelector(max_evaluations=500, random_state=0), X, y)
    assert result.folds["search_score"].mean() > 0.75
    assert 0.35 < result.score < 0.65


@pytest.mark.parametrize("kind", ["groups", "time", "list"])
def test_outer_and_inner_splits_respect_the_rows_structure(kind):
    X, y = np.tile(np.arange(60.0)[:, None], 2), np.arange(60) % 2

    class Remembers(DummyClassifier):
        def fit(self, X, y):
            self.rows_ = X[:, 0]
            return super().fit(X, y)

    def leak_free(model, X, y):
        if kind == "time":
            return float(model.rows_.max() < X[:, 0].min())
        return float(not set(model.rows_ // 6) & set(X[:, 0] // 6))

    cv = {"groups": 2, "time": TimeSeriesSplit(2), "list": KFold(2).split(X)}[kind]
    selector = fb.BeeSwarmSelector(Remembers(), cv=cv, scoring=leak_free, n_jobs=1, random_state=0)
    groups = None if kind == "time" else np.arange(60) // 6
    folds = fb.assess(selector, X, y, groups).folds
    assert (folds[["score", "search_score"]] == 1).all(axis=None)


def test_as_many_groups_as_folds_are_enough(data):
    selector = fb.BeeSwarmSelector(max_evaluations=10, random_state=0)
    assert len(fb.assess(selector, *data, groups=np.arange(120) % 5).folds) == 5


def test_plots_show_the_results_and_keep_names_as_text(data):
    X = pd.DataFrame(data[0][:, :4], columns=["$x_$", "=SUM(A1)", "_c", "d" * 99])
    selector = fb.BeeSwarmSelector(random_state=0)
    with pytest.raises(NotFittedError):
        selector.plot_history()
    selector.fit(X, data[1])
    figure, (history, front, frequency) = plt.subplots(3)
    assert selector.plot_history(history).lines[0].get_ydata()[-1] == selector.best_score_
    chosen = selector.plot_pareto_front(front).lines[-1].get_xydata().tolist()
    assert chosen == [[selector.support_.sum(), selector.best_score_]]
    widths = [bar.get_width() for bar in selector.plot_frequency(frequency, top=4).patches]
    assert widths == sorted(selector.feature_frequency_, reverse=True)
    figure.canvas.draw()
    plt.close(figure)


@pytest.fixture
def file(messy, tmp_path):
    X, y = messy
    table = X.rename(columns={"size": "=size"}).assign(site=np.arange(len(X)) % 4, label=y)
    table.to_csv(tmp_path / "table.csv", index=False)
    return str(tmp_path / "table.csv")


def test_select_prints_names_and_three_scores_and_writes_the_same_files_again(
    file, tmp_path, capsys
):
    for folder in ("first", "second"):
        options = ["--drop", "site", "--tolerance", "0.03", "--out", str(tmp_path / folder)]
        assert main(["select", file, *options]) == 0
    printed = capsys.readouterr().out
    for text in ("Chose 2 of 6", "  colour ", "  =size ", "held out, all", "optimistic"):
        assert text in printed
    written = sorted((tmp_path / "first").iterdir())
    assert [path.suffix for path in written].count(".png") == 3
    assert all(
        path.read_bytes() == (tmp_path / "second" / path.name).read_bytes() for path in written
    )
    features = pd.read_csv(tmp_path / "first" / "features.csv")
    assert features["feature"][features["chosen"]].tolist() == ["colour", "'=size"]
    chosen, everything, _ = pd.read_csv(tmp_path / "first" / "scores.csv")["balanced_accuracy"]
    assert chosen > everything


def test_select_with_few_groups_a_kept_column_and_regression(file, capsys):
    options = ["--target", "=size", "--groups", "site", "--keep", "NOISE", "--max-features", "3"]
    assert main(["select", file, *options, "--scoring", "neg_mean_absolute_error"]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("regression", "  noise ", "  label ", "of 4 folds"))


@pytest.mark.parametrize("scoring", ["best", "r2", "f1"])
def test_select_reports_a_bad_score_in_one_line(file, capsys, scoring):
    assert main(["select", file, "--scoring", scoring]) == 1
    errors = capsys.readouterr().err
    assert errors.count("\n") == 1
    assert "scoring" in errors and len(errors) < 300
