"""The subsets met so far, numbered in that order, with their scores."""

import numpy as np

from fastbandit.kernels.selection import subsets
from fastbandit.kernels.selection.subsets import FLIPS, MOST_FLIPS, SIZE

ITSELF = np.empty((1, 0), dtype=np.int64)  # one move, which flips nothing


def rounded(score: float) -> float:
    """Return a score as the cache would hold it, so that equal ones compare equal."""
    return float(f"{score:.{subsets.DIGITS}g}")


def grown(array: np.ndarray, length: int, fill: float = 0) -> np.ndarray:
    """Return `array` if it has `length` rows, and else a copy with room to spare."""
    if len(array) >= length:
        return array
    larger = np.full((2 * length, *array.shape[1:]), fill, dtype=array.dtype)
    larger[: len(array)] = array
    return larger


class SubsetCache:
    """Subsets are boolean arrays as long as `weights`. A score is NaN until it is stored."""

    def __init__(self, weights: np.ndarray) -> None:
        self._weights = weights
        self._codes = np.random.default_rng(0).integers(2**63, size=len(weights))
        self._counts = np.zeros(2, dtype=np.int64)
        self._slots = np.full(2, -1, dtype=np.int32)
        self._entries = np.empty((0, FLIPS + MOST_FLIPS), dtype=np.int64)
        self._anchors = np.empty((0, len(weights) // 64 + 1), dtype=np.uint64)
        self.scores, self.sizes = np.empty(0), self._entries[:, SIZE]
        self.best = -1

    def __len__(self) -> int:
        return self._counts.item(0)

    @property
    def hashes(self) -> tuple[np.ndarray, ...]:
        """What a kernel needs to tell whether a subset has been met."""
        return self._slots, self._entries, self._codes

    def locate(self, subset: np.ndarray, moves: np.ndarray, *, insert: bool = True) -> np.ndarray:
        """Return the entry of each move from `subset`, or -1 if new and not to `insert`."""
        n_entries, n_anchors = self._counts.tolist()
        if n_anchors == len(self._anchors):
            self._anchors = grown(self._anchors, n_anchors + 1)
        if (length := n_entries + insert * len(moves) + 1) > len(self.scores):
            self._make_room(length)
        table = (self._slots, self._entries, self.scores, self._anchors, self._codes)
        found = np.empty(len(moves), dtype=np.int64)
        subsets.locate(table, self._counts, self._weights, subset, moves, insert, found)
        return found

    def masks(self, entries: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """Return the subsets of `entries` as rows, whose column j shows bit `bits[j]`."""
        out = np.empty((len(entries), len(bits)), dtype=np.bool_)
        subsets.unpack(self._entries, self._anchors, entries, bits, out)
        return out

    def store(self, entries: np.ndarray, scores: np.ndarray) -> None:
        """Record scores, and keep `best` at the fittest entry, or the smallest of those."""
        self.best = subsets.store(self._entries, self.scores, entries, scores, self.best)

    def _make_room(self, length: int) -> None:
        entries, scores = grown(self._entries, length), grown(self.scores, length, np.nan)
        slots = np.full(2 ** (len(scores).bit_length() + 1), -1, dtype=np.int32)
        subsets.reindex(slots, entries[: len(self)])
        self._slots, self._entries, self.scores = slots, entries, scores
        self.sizes = entries[:, SIZE]
