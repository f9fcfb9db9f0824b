"""How much memory a job may take."""

import contextlib
from pathlib import Path

import psutil


def available_memory() -> int:
    """The bytes that this process can still get, within its own and its container's limits."""
    room = [psutil.virtual_memory().available]
    process = psutil.Process()
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - process.memory_info().vms)
    with contextlib.suppress(OSError, ValueError):  # no container, or no limit
        room.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - process.memory_info().rss)
    return max(min(room), 0)


def require_memory(needed: float, job: str, remedy: str) -> int:
    """Refuse a job that cannot fit. Returns the bytes left beside it."""
    available = available_memory()
    if needed > available:
        raise MemoryError(
            f"{job} needs {needed / 1e9:,.1f} GB and {available / 1e9:,.1f} GB is free; {remedy}"
        )
    return int(available - needed)
