"""Searches on joblib's backends, and inside other pools."""

import multiprocessing
import warnings
from types import FunctionType

import joblib
import numpy as np
import pytest
from sklearn.tree import ExtraTreeClassifier

import fastbandit as fb
from fastbandit import workers
from fastbandit.selection.backends import general

pytestmark = pytest.mark.filterwarnings("ignore:the chosen features")


def fitted(X, y, n_jobs):
    options = {"cv": 3, "max_evaluations": 25, "n_jobs": n_jobs, "random_state": 0}
    scoring = lambda model, X, y: model.score(X, y)  # noqa: E731 - plain pickle refuses it
    return fb.BeeSwarmSelector(ExtraTreeClassifier(), scoring=scoring, **options).fit(X, y)


def assert_same_as_alone(spread, data):
    alone = fitted(*data, 1)
    assert alone.history_.equals(spread.history_)
    assert alone.pareto_front_.equals(spread.pareto_front_)


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky", "multiprocessing"])
def test_workers_change_nothing_even_with_an_unseeded_estimator(data, backend):
    with joblib.parallel_config(backend):
        assert_same_as_alone(fitted(*data, 2), data)


def test_dask_worker_processes_are_sent_the_data_once(data, monkeypatch):
    distributed, pickled, reduce = pytest.importorskip("distributed"), [], general._Job.__reduce__
    monkeypatch.setattr(general._Job, "__reduce__", lambda job: pickled.append(1) or reduce(job))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, processes=True, **options), joblib.parallel_config("dask"):
        spread = fitted(*data, -1)
    assert 1 <= len(pickled) <= 2 < spread.n_evaluations_  # Dask may try two picklers
    assert_same_as_alone(spread, data)


def in_a_worker():
    X = np.random.default_rng(0).normal(size=(60, 3))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        supports = [
            fb.BeeSwarmSelector(model, cv=2, random_state=0).fit(X, X[:, 1] > 0).support_.tolist()
            for model in (None, ExtraTreeClassifier())
        ]
    return workers.n_threads(-1), workers.n_workers(-1), supports


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_inside_another_pool_it_keeps_to_its_share_and_does_not_warn(backend, monkeypatch):
    if backend == "multiprocessing" and multiprocessing.get_start_method() != "fork":
        pytest.skip("the workers could not import this file")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    limits = {"inner_max_num_threads": 1} if backend == "loky" else {}
    task = joblib.wrap_non_picklable_objects(FunctionType(in_a_worker.__code__, globals()))
    with joblib.parallel_config(backend, **limits):
        (result,) = joblib.Parallel(2)([joblib.delayed(task)()])
    assert result == (1, 1, [[False, True, False]] * 2)
