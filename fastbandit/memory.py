"""How much memory a job may take, and arrays placed for vector instructions."""

import math
from collections.abc import Callable

import numpy as np
import proclimits
import psutil


def available_memory() -> int:
    """The bytes that this process can still get.

    That is the least room left in the machine, under `ulimit -v`, and in any control group above
    the process, which is how containers, Slurm and systemd set their limits.
    """
    room = [psutil.virtual_memory().available]
    process = psutil.Process()
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - process.memory_info().vms)
    if budget := proclimits.get_memory_budget():
        room.append(budget.available)
    return max(min(room), 0)


def require_memory(needed: float, job: str, remedy: str) -> int:
    """Refuse a job that cannot fit. Returns the bytes left beside it."""
    available = available_memory()
    if needed > available:
        raise MemoryError(
            f"{job} needs {needed / 1e9:,.1f} GB and {available / 1e9:,.1f} GB is free; {remedy}"
        )
    return int(available - needed)


def aligned(allocate: Callable, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """`np.zeros` or `np.empty`, starting on a cache line so that no vector straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = allocate(n_bytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + n_bytes].view(dtype).reshape(shape)
