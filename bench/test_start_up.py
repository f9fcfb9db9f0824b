"""How long each command keeps a user waiting, the first time and later."""

import os
import subprocess
import sys

import pytest
from sklearn.datasets import load_wine

WORKS = {
    "`study`, 20 episodes": ["study", "--episodes", "20"],
    "`study` of wine, 20 episodes": ["study", "--episodes", "20", "--data", "wine.csv"],
    "`select` of wine": ["select", "wine.csv"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    load_wine(as_frame=True).frame.to_csv(folder / "wine.csv", index=False)
    return folder


@pytest.mark.cores(2)
@pytest.mark.parametrize("run", ["the import", "first run", "later runs"])
@pytest.mark.parametrize("work", WORKS)
def test_start_up(measure, folder, work, run):
    cache = folder / f"cache-{list(WORKS).index(work)}"
    arguments = ["-m", "fastbandit", *WORKS[work]]
    if run == "the import":
        arguments = ["-c", "import numba, sklearn.neighbors, pandas"]
    finished = measure(
        "start-up",
        work,
        run,
        lambda: subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
            capture_output=True,
            text=True,
            check=True,
        ),
        unit="run",
        repeats=1 if run == "first run" else 3,
        warm_up=False,
    )
    assert ("Compiling" in finished.stderr) == (run == "first run")
