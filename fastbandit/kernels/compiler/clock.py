"""A clock that stands still while numba compiles."""

import contextlib
import time
from typing import Any

from numba.core import event


class Clock:
    """Called, it gives the seconds since it was made. A budget is not spent on compiling."""

    def __init__(self) -> None:
        self._started, self._compiling = time.perf_counter(), event.TimingListener()

    def __call__(self) -> float:
        compiling = self._compiling.duration if self._compiling.done else 0.0
        return time.perf_counter() - self._started - compiling

    def without_compiling(self) -> contextlib.AbstractContextManager[Any]:
        return event.install_listener("numba:compiler_lock", self._compiling)
