"""Reports when numba compiles, so that users can be told why they wait."""

import contextlib
import functools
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


def relaying_cuda(dispatcher: Any) -> contextlib.AbstractContextManager[Any]:
    """Within this `with` block, `on_first_compile` also hears of a CUDA kernel's compilation.

    numba-cuda keeps events of its own, and has none for a whole kernel, only for each pass.
    """
    from numba.cuda.core import event as cuda_event

    return cuda_event.install_listener("numba-cuda:run_pass", _relay_class(cuda_event)(dispatcher))


@functools.cache
def _relay_class(cuda_event: Any) -> type:
    """Its base is in numba-cuda, which is loaded only for a GPU."""

    class Relay(cuda_event.Listener):
        def __init__(self, dispatcher: Any) -> None:
            self._data = {"dispatcher": dispatcher}

        def on_start(self, _: Any) -> None:
            with event.trigger_event("numba:compile", self._data):
                pass

        def on_end(self, _: Any) -> None:
            pass

    return Relay
