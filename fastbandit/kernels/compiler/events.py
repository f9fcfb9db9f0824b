"""Reports when numba compiles, so that users can be told why they wait."""

import contextlib
from collections.abc import Callable
from typing import Any

from numba.core import event


class _FirstCompile(event.Listener):
    def __init__(self, report: Callable[[bool], None]) -> None:
        self._report, self._reported = report, False

    def on_start(self, event: event.Event) -> None:
        if not self._reported:
            self._reported = True
            self._report(event.data["dispatcher"].stats.cache_path is not None)

    def on_end(self, event: event.Event) -> None:
        pass


def on_first_compile(report: Callable[[bool], None]) -> contextlib.AbstractContextManager[Any]:
    """Within this `with` block, call `report(is_cached)` as numba first starts to compile.

    `is_cached` says whether the code will be kept on disk. Loading such code is not compiling.
    """
    return event.install_listener("numba:compile", _FirstCompile(report))
