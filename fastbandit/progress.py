"""Tell the user why they are waiting."""

import contextlib
import sys
from collections.abc import Iterator

from tqdm import tqdm

from fastbandit.checks import flag
from fastbandit.kernels.compiler.events import on_first_compile

LONG_RUN_SECONDS = 2.0
_HOW_TO_KEEP = "to do so only once, set NUMBA_CACHE_DIR to a folder you can write to"


class _Bar(tqdm):
    monitor_interval = 0  # tqdm's watcher thread would outlive the run and make forking unsafe


def progress_bar(
    total: float | None, progress: bool | None, description: str = "", unit: str = "it"
) -> tqdm:
    """Return a bar on standard error: use it in a `with` block and call its `update(n)`.

    `progress=None` shows it only once a run has proved long, in a terminal or a notebook.
    """
    shown = _someone_is_watching() if progress is None else flag("progress", progress)
    return _Bar(
        total=total,
        desc=description,
        unit=unit,
        unit_scale=total is None or total >= 10_000,
        miniters=0,
        disable=not shown,
        delay=LONG_RUN_SECONDS if progress is None else 0,
        leave=progress is not None,
    )


@contextlib.contextmanager
def compile_notice() -> Iterator[None]:
    """Say once that numba is compiling, if it does; code loaded from its cache says nothing.

    The command line runs every command inside this.
    """
    with on_first_compile(_announce_compiling):
        yield


def _announce_compiling(is_cached: bool) -> None:
    outlook = "later runs start sooner" if is_cached else _HOW_TO_KEEP
    print(f"Compiling for this machine; {outlook}.", file=sys.stderr)


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
