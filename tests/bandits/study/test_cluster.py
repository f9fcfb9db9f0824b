import os
import signal
import threading
import time

import joblib
import numpy as np
import pandas as pd
import pytest

import fastbandit as fb
from fastbandit.bandits.study import plan
from fastbandit.bandits.worlds.tables import Table

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_same_study_though_a_worker_is_killed():
    arguments = ([fb.ThompsonSamplingLR(), fb.BetaTS()], fb.ContextualMAB.random(3, 2), 500, 20_000)
    local = fb.simulate(*arguments)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    killed, finished = [], threading.Event()
    with cluster, distributed.Client(cluster) as client:
        process_ids = client.run(os.getpid)

        def kill_a_busy_worker():
            while not killed and not finished.is_set():
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if busy:
                    os.kill(process_ids[busy[0]], getattr(signal, "SIGKILL", signal.SIGTERM))
                    killed.append(busy[0])
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        try:
            with joblib.parallel_config(backend="dask"):
                spread = fb.simulate(*arguments)
        finally:
            finished.set()
            killer.join()
        assert killed
        assert killed[0] not in client.run(os.getpid)
    pd.testing.assert_frame_equal(spread.final_regret, local.final_regret, check_exact=True)
    pd.testing.assert_frame_equal(spread.regret, local.regret, check_exact=True)


def test_a_cluster_gets_a_data_set_once(monkeypatch):
    rng, sent = np.random.default_rng(0), []
    arguments = (fb.BetaTS(), fb.DatasetBandit(rng.random((100_000, 2)), np.arange(100_000) % 2))
    local = fb.simulate(*arguments, 500, 20_000)
    reduce = Table.__reduce__
    monkeypatch.setattr(Table, "__reduce__", lambda table: sent.append(table) or reduce(table))
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        spread = fb.simulate(*arguments, 500, 20_000)
    (group,) = plan.groups(local._spec, local._policies)
    assert len(list(group.episode_ranges(local._spec))) > 10
    assert 0 < sent.count(sent[0]) <= 2  # Dask may try two picklers
    pd.testing.assert_frame_equal(spread.final_regret, local.final_regret, check_exact=True)
