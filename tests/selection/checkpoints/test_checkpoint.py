"""A search that is killed, and fitted again."""

import functools
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_wine
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import f1_score, make_scorer
from sklearn.naive_bayes import GaussianNB

import fastbandit as fb
from fastbandit.selection.checkpoints.checkpoint import saved_seed
from fastbandit.selection.checkpoints.digest import digest

PROGRAM = """
import os, sys
import numpy as np
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB
import fastbandit as fb

fits = []

class Mortal(GaussianNB):
    def fit(self, X, y):
        fits.append(1)
        if len(fits) == int(sys.argv[2]):
            os.kill(os.getpid(), 9)
        return super().fit(X, y)

options = dict(cv=2, max_evaluations=40, descend=False, n_jobs=1, checkpoint=sys.argv[1])
selector = fb.BeeSwarmSelector(Mortal(), scoring=lambda m, X, y: m.score(X, y), **options)
selector.fit(*load_wine(return_X_y=True, as_frame=True))
print(len(fits), selector.pareto_front_.to_json(), selector.history_.to_json())
"""


def fitted(X, y, **options):
    options = {"max_evaluations": 30, "random_state": 0, "n_jobs": 1, "cv": 2} | options
    return fb.BeeSwarmSelector(**options).fit(X, y)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_run_scores_nothing_twice_and_ends_as_it_would_have(tmp_path):
    path = tmp_path / "search.db"

    def run(fatal_fit):
        command = [sys.executable, "-c", PROGRAM, path, str(fatal_fit)]
        return subprocess.run(command, capture_output=True, text=True)

    assert run(2 * 13 + 1).returncode == -signal.SIGKILL
    resumed = run(0).stdout
    seed = saved_seed(path)
    X, y = load_wine(return_X_y=True, as_frame=True)
    whole = fitted(
        X, y, estimator=GaussianNB(), max_evaluations=40, descend=False, random_state=seed
    )
    assert resumed == f"{2 * 27} {whole.pareto_front_.to_json()} {whole.history_.to_json()}\n"


def test_an_interrupted_compiled_search_goes_on_with_a_larger_budget(data, tmp_path):
    path = tmp_path / "search.db"

    def interrupt(progress):
        if progress.n_evaluations > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted(*data, checkpoint=path, callback=interrupt)
    resumed = fitted(*data, checkpoint=path, max_evaluations=90, n_jobs=2)
    assert resumed.history_.equals(fitted(*data, max_evaluations=90).history_)
    with sqlite3.connect(path) as file:
        rows, distinct = file.execute(
            "SELECT count(*), count(DISTINCT subset) FROM scores"
        ).fetchone()
    assert rows == distinct == resumed.n_evaluations_


def test_failures_are_reported_again_on_resuming(data, tmp_path):
    X = data[0][:, :4].copy()
    X[0, 3] = np.nan
    options = {"estimator": GaussianNB(), "on_error": "skip", "checkpoint": tmp_path / "search.db"}
    with pytest.warns(FitFailedWarning):
        first = fitted(X, data[1], **options)
    with pytest.warns(FitFailedWarning):
        assert fitted(X, data[1], **options).failures_ == first.failures_


def test_other_data_or_settings_are_refused(data, tmp_path):
    X, y = data
    path = tmp_path / "search.db"
    options = {"estimator": GaussianNB(), "scoring": make_scorer(f1_score), "max_evaluations": 3}
    fitted(X, y, checkpoint=path, **options)
    saved = path.read_bytes()
    for table, change, cause in [
        (X + (X[5, 5] == X), {}, "data"),
        (X, {"cv": 3}, "splits"),
        (X, {"random_state": 1}, "seed"),
        (X, {"estimator": GaussianNB(var_smoothing=0.1)}, "estimator"),
        (X, {"scoring": make_scorer(f1_score, average="macro")}, "scoring"),
        (X, {"n_bees": 3}, "settings"),
        (X, {"keep": [0]}, "settings"),
    ]:
        with pytest.raises(ValueError, match=f"was made with other .*{cause}"):
            fitted(table, y, checkpoint=path, **options | change)
    assert path.read_bytes() == saved


class Tally(BaseEstimator):
    """Scores the columns' own values, so that a saved score is the same on any machine."""

    fits = 0

    def fit(self, X, y):
        Tally.fits += 1
        return self

    def score(self, X, y):
        return float(np.sum(X[0] * 37 % 11 - 4) + np.prod(X[0] % 3 + 1) % 5)


def tallied(path, **options):
    Tally.fits = 0
    X, y = np.tile(np.arange(20.0), (4, 1)), np.array([0.5, 1.5, 2.5, 3.5])
    options |= {"cv": [([0, 1], [2, 3])], "random_state": 0, "n_jobs": 1, "checkpoint": path}
    return fb.BeeSwarmSelector(Tally(), keep=[3], feature_groups=[[5, 9]], **options).fit(X, y)


def format_1(name, folder):
    return shutil.copy(Path(__file__).with_name(f"{name}_format_1.db"), folder)


def test_every_score_of_a_format_1_file_counts(tmp_path):
    path = format_1("learned", tmp_path)
    with sqlite3.connect(path) as file:
        count, best = file.execute("SELECT count(*), max(score) FROM scores").fetchone()
    same = tallied(path, max_evaluations=count)
    assert (Tally.fits, same.n_evaluations_, same.best_score_) == (0, count, best)

    further = tallied(path, max_evaluations=count + 100)
    assert Tally.fits == further.n_evaluations_ - count > 50
    assert further.best_score_ > best
    assert tallied(path, max_evaluations=count + 100).history_.equals(further.history_)
    assert Tally.fits == 0


def test_patience_does_not_cut_inherited_scores_short(tmp_path):
    path = format_1("learned", tmp_path)
    with sqlite3.connect(path) as file:
        count, best = file.execute("SELECT count(*), max(score) FROM scores").fetchone()
    selector = tallied(path, patience=1)
    assert selector.n_evaluations_ - Tally.fits == count
    assert selector.best_score_ >= best


def test_a_format_1_search_by_swaps_loses_no_score(tmp_path):
    options = {"candidates": "all", "revisit": True, "min_features": 6, "max_features": 6}
    selector = tallied(format_1("swaps", tmp_path), max_evaluations=100, descend=False, **options)
    assert (Tally.fits, selector.n_evaluations_) == (0, 100)


def test_a_format_1_search_over_all_flips_ends_as_it_would_have(tmp_path):
    options = {"candidates": "all", "descend": False, "max_evaluations": 200}
    whole = tallied(None, **options)
    assert tallied(format_1("all", tmp_path), **options).history_.equals(whole.history_)
    assert Tally.fits == 200 - 40


def test_digests_tell_functions_and_objects_apart():
    def looped(value):
        thing = SimpleNamespace(value=value)
        thing.left = thing.right = thing
        return thing

    def things():
        closures = map(lambda n: lambda x: x + n, (1, 2))
        partials = [functools.partial(f1_score, average=name) for name in ("macro", "micro")]
        tables = [
            pd.Series([1]),
            pd.Series([2]),
            pd.DataFrame({"a": [1]}),
            pd.DataFrame({"b": [1]}),
        ]
        return [*closures, *partials, *tables, np.log, np.exp, looped(1), looped(2)]

    digests = list(map(digest, things()))
    assert digests == list(map(digest, things()))
    assert len(set(digests)) == len(digests)


def test_other_files_are_refused_and_left_alone(data, tmp_path):
    text, newer = tmp_path / "data.csv", tmp_path / "newer.db"
    text.write_text("a,b\n1,2\n")
    fitted(*data, checkpoint=newer)
    with sqlite3.connect(newer) as file:
        file.execute("PRAGMA user_version = 3")
    for path, message in [
        (text, "cannot serve"),
        (newer, "format 3"),
        (tmp_path / "a/b", "cannot"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted(*data, checkpoint=path)
    assert text.read_text() == "a,b\n1,2\n"
