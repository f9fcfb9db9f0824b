"""What the cache asks of whatever computes scores."""

import contextlib
from collections.abc import Generator
from typing import Any

import numpy as np

Results = Generator[tuple[slice | np.ndarray, np.ndarray], None, None]


class Backend:
    """Scores subsets of one problem's columns. A constructor may raise `Unsupported`."""

    name: str
    batch_size = 64  # the most subsets that one call of `results` is given
    is_slow = False  # whether each single score is worth a write to a checkpoint

    def __init__(self) -> None:
        self.failures: dict[bytes, str] = {}  # the cause, by the bytes of each mask scored −∞

    def results(self, masks: np.ndarray) -> Results:
        """Yield rows of the boolean `masks` with their mean scores, as they become known."""
        yield slice(None), self.score(masks)

    def score(self, masks: np.ndarray) -> np.ndarray:
        """Return every row's mean score. A backend that is quick need define only this."""
        raise NotImplementedError

    def working(self) -> contextlib.AbstractContextManager[Any]:
        """Return a context around a series of calls, in which workers may be kept."""
        return contextlib.nullcontext()
