"""How many threads or workers a search or a study may use, and how its data reaches them."""

import multiprocessing
import os
from typing import Any

import joblib
from joblib.parallel import get_active_backend


def n_threads(n_jobs: int | None) -> int:
    """Return the threads for compiled code. A negative `n_jobs` keeps to this process's share."""
    n_cores = joblib.cpu_count()
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or 1
    if n_jobs > 0:
        return min(n_jobs, n_cores)
    return max(1, min(n_cores + 1 + n_jobs, _share_of_cores()))


def n_workers(n_jobs: int | None) -> int:
    """Return the `n_jobs` to give joblib."""
    backend = get_active_backend()[0]
    if multiprocessing.parent_process() is None or _client(backend) is not None:
        return joblib.effective_n_jobs(n_jobs)
    if multiprocessing.current_process().daemon and not getattr(backend, "uses_threads", False):
        return 1  # such a process may have no children, and joblib would warn of it
    return n_threads(n_jobs)


def _share_of_cores() -> int:
    """Pools tell a worker its share by OpenMP's variable. One told nothing gets one core."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal():
        return int(limit)
    return joblib.cpu_count() if multiprocessing.parent_process() is None else 1


def streams_results() -> bool:
    """Whether joblib's backend can hand back results one by one."""
    return bool(get_active_backend()[0].supports_return_generator)


def shared(things: list[Any]) -> list[Any]:
    """Return what tasks should take in place of `things`: on Dask, copies sent to each worker."""
    client = _client(get_active_backend()[0])
    return things if client is None else client.scatter(things, broadcast=True, hash=False)


def _client(backend: Any) -> Any:
    return getattr(backend, "client", None)
