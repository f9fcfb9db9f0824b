"""What a search asks of whatever computes scores."""

import contextlib
from collections.abc import Generator
from typing import Any

import numpy as np

Results = Generator[tuple[slice | np.ndarray, np.ndarray], None, None]


class ScoringError(ValueError):
    """The estimator or the score failed on a subset."""


class Backend:
    """Scores subsets of one problem's columns. A constructor may raise `Unsupported`.

    Subsets come as the rows of a boolean array. A subclass defines `split_scores`, or else `score`;
    with only means to go by, `tolerance="auto"` cannot tell noise from gain, and gives up nothing.
    """

    name: str
    batch_size = 64  # the most subsets that one call of `results` is given
    is_slow = False  # whether each single fit is worth avoiding, and saving
    subsets_per_feature = 60  # what a search scores by default, unless the backend is slow
    precision = 0.0  # how far a score may be from the exact one, beyond rounding

    def __init__(self) -> None:
        self.failures: dict[bytes, str] = {}  # the cause, by the bytes of each mask scored −∞

    def score(self, masks: np.ndarray) -> np.ndarray:
        """Return each subset's mean score."""
        raise NotImplementedError

    def split_scores(self, masks: np.ndarray) -> np.ndarray:
        """Return subsets × splits of scores."""
        return self.score(masks)[:, None]

    def results(self, masks: np.ndarray, rival: np.ndarray | None = None) -> Results:
        """Yield rows of `masks` with their `split_scores`, as they become known.

        Given a `rival`'s scores, a slow backend may give up on a subset that falls behind them,
        and leave NaN for the splits that it spared.
        """
        yield slice(None), self.split_scores(masks)

    def working(self) -> contextlib.AbstractContextManager[Any]:
        """Return a context around a series of calls, in which workers may be kept."""
        return contextlib.nullcontext()


def all_results(backend: Backend, masks: np.ndarray) -> np.ndarray:
    """Return subsets × splits of scores, from a backend that is `working`."""
    scores = [np.empty(0)] * len(masks)
    for rows, values in backend.results(masks):
        for row, own in zip(np.arange(len(masks))[rows], values, strict=True):
            scores[row] = own
    return np.array(np.broadcast_arrays(*scores))


def scores_or_nan(backend: Backend, mask: np.ndarray) -> np.ndarray:
    """Return the split scores of a subset that is no candidate, and so is free to fail."""
    try:
        scores = all_results(backend, mask[None])[0]
    except ScoringError:
        return np.full(1, np.nan)
    backend.failures.pop(mask.tobytes(), None)
    return np.where(np.isfinite(scores), scores, np.nan)
