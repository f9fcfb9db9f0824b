import multiprocessing
import os
import threading
import warnings

import joblib
import numpy as np
import pytest

import fastbandit as fb
from fastbandit.bandits.study import plan


def test_the_multiprocessing_backend_takes_lambdas(monkeypatch):
    monkeypatch.setattr(plan, "_CALL_COST", 1e6)  # an episode a task, so that they go in waves
    world = fb.CustomBandit(
        lambda rng, rounds: (np.ones((rounds, 0)), rng.random((rounds, 2))), 2, 0
    )
    arguments = (lambda seed: fb.Uniform(2, seed=seed)), world, 5, 40
    local = fb.simulate(*arguments, n_jobs=1)
    with joblib.parallel_config(backend="multiprocessing"):
        assert fb.simulate(*arguments, n_jobs=2).final_regret.equals(local.final_regret)


def threads_of_a_study():
    threads = set()

    def generate(rng, rounds):
        threads.add(threading.get_ident())
        return np.ones((rounds, 0)), np.full((rounds, 2), 0.5)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fb.simulate(lambda seed: fb.Uniform(2), fb.CustomBandit(generate, 2, 0), 500, 8)
    return len(threads - {threading.get_ident()})


def test_a_study_in_a_joblib_worker_keeps_to_its_share_of_cores():
    with joblib.parallel_config(backend="loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(threads_of_a_study)()]) == [0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="a spawned process cannot import this file")
def test_a_study_in_a_daemon_worker_does_not_warn():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(threads_of_a_study) == 0
