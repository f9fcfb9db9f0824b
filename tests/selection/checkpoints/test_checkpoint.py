"""A search that is killed, and fitted again."""

import contextlib
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_wine
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import f1_score, make_scorer
from sklearn.naive_bayes import GaussianNB

import fastbandit as fb
from fastbandit.selection.checkpoints.checkpoint import origin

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


pytestmark = pytest.mark.filterwarnings("ignore:the chosen features")
PROBES = 2  # saved subsets that are scored again


def n_saved(path):
    with contextlib.closing(sqlite3.connect(path)) as file:
        return file.execute("SELECT count(*) FROM split_scores").fetchone()[0]


def fitted(X, y, **options):
    options = {"max_evaluations": 30, "random_state": 0, "n_jobs": 1, "cv": 2} | options
    return fb.BeeSwarmSelector(**options).fit(X, y)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_run_keeps_its_scores_and_ends_as_it_would_have(tmp_path):
    path = tmp_path / "search.db"

    def run(fatal_fit):
        command = [sys.executable, "-c", PROGRAM, path, str(fatal_fit)]
        return subprocess.run(command, capture_output=True, text=True)

    assert run(2 * 13 + 1).returncode == -signal.SIGKILL
    resumed = run(0).stdout
    seed = origin(path).seed
    X, y = load_wine(return_X_y=True, as_frame=True)
    options = {"scoring": lambda m, X, y: m.score(X, y), "max_evaluations": 40, "descend": False}
    whole = fitted(X, y, estimator=GaussianNB(), random_state=seed, **options)
    n_fits, results = resumed.split(" ", 1)
    assert results == f"{whole.pareto_front_.to_json()} {whole.history_.to_json()}\n"
    assert int(n_fits) <= 2 * (whole.n_evaluations_ - 13 + PROBES)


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
            "SELECT count(*), count(DISTINCT subset) FROM split_scores"
        ).fetchone()
    assert rows == distinct >= resumed.n_evaluations_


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
        (X, {"scoring": make_scorer(f1_score, pos_label=0)}, "scoring"),
        (X, {"flippable": [0, 1]}, "data"),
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


SWAPS = {"candidates": "all", "revisit": True, "min_features": 6, "max_features": 6}


@pytest.mark.parametrize(("name", "options"), [("learned", {}), ("all", {}), ("swaps", SWAPS)])
def test_every_score_of_a_format_1_file_counts(tmp_path, name, options):
    path, options = format_1(name, tmp_path), options | {"tolerance": 0}
    with contextlib.closing(sqlite3.connect(path)) as file:
        count, best = file.execute("SELECT count(*), max(score) FROM scores").fetchone()
    same = tallied(path, max_evaluations=count, **options)
    assert (same.n_evaluations_, same.best_score_) == (count, best)
    assert Tally.fits <= PROBES + 1  # and all features
    assert tallied(path, patience=1, **options).n_evaluations_ >= count

    further = tallied(path, max_evaluations=count + 100, **options)
    assert further.n_evaluations_ > count + 50 and further.best_score_ >= best
    assert tallied(path, max_evaluations=count + 100, **options).history_.equals(further.history_)
    assert Tally.fits <= PROBES


@pytest.mark.parametrize(("name", "count", "best"), [("wine", 60, 0.986031746032), ("wide", 54, 1)])
def test_a_default_search_of_format_2_goes_on(tmp_path, name, count, best):
    path = shutil.copy(Path(__file__).with_name(f"{name}_format_2.db"), tmp_path)
    X = np.random.default_rng(0).normal(size=(60, 150))
    X, y = load_wine(return_X_y=True, as_frame=True) if name == "wine" else (X, X[:, 70] > 1.1)
    options = {"checkpoint": path, "cv": 5, "tolerance": 0}
    saved = Path(path).read_bytes()
    with pytest.raises(ValueError, match="was made with other data"):
        fitted(X, np.roll(y, 1), **options)
    assert Path(path).read_bytes() == saved
    assert fitted(X, y, max_evaluations=count, **options).best_score_ == best
    assert fitted(X, y, max_evaluations=200, **options).best_score_ >= best


def test_what_no_digest_sees_is_caught_by_scoring_again(data, tmp_path):
    def costing(cost):
        return {"scoring": lambda model, X, y: model.score(X, y) - cost[0] * X.shape[1]}

    options = {"checkpoint": tmp_path / "search.db", "max_evaluations": 4}
    fitted(*data, **costing([0.001]), **options)
    fitted(*data, **costing((0.001,)), **options)
    with pytest.raises(ValueError, match="now score otherwise"):
        fitted(*data, **costing([0.002]), **options)


def test_the_same_values_in_other_types_and_other_search_options_are_served(messy, tmp_path):
    (X, y), path = messy, tmp_path / "search.db"
    first = fitted(X, y, checkpoint=path)
    retyped = X.astype({"colour": "string", "count": float}).rename(columns=str.upper)
    assert fitted(retyped, y, checkpoint=path).history_.equals(first.history_)
    assert fitted(X, y, checkpoint=path, n_bees=3).history_.equals(fitted(X, y, n_bees=3).history_)


def test_a_reader_that_holds_the_file_stops_nothing(data, tmp_path):
    path = tmp_path / "search.db"
    fitted(*data, checkpoint=path)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM split_scores").fetchone()
        selector = fitted(*data, checkpoint=path, max_evaluations=80)
    assert n_saved(path) >= selector.n_evaluations_ > 30


def test_damage_is_detected(data, tmp_path):
    path = tmp_path / "search.db"
    fitted(*data, checkpoint=path)
    with contextlib.closing(sqlite3.connect(path)) as file:
        (scores,) = file.execute("SELECT scores FROM split_scores WHERE rowid = 9").fetchone()
    whole = path.read_bytes()
    for damaged in (whole.replace(scores, bytes([scores[0] ^ 1]) + scores[1:]), whole[:-3000]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"is damaged|malformed"):
            fitted(*data, checkpoint=path)


def test_other_files_are_refused_and_left_alone(data, tmp_path):
    text, newer = tmp_path / "data.csv", tmp_path / "newer.db"
    text.write_text("a,b\n1,2\n")
    fitted(*data, checkpoint=newer)
    with sqlite3.connect(newer) as file:
        file.execute("PRAGMA user_version = 4")
    for path, message in [
        (text, "cannot serve"),
        (newer, "format 4"),
        (tmp_path / "a/b", "cannot"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted(*data, checkpoint=path)
    assert text.read_text() == "a,b\n1,2\n"
