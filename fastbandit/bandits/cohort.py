"""A run of episodes, laid out in blocks of lanes."""

import enum
from dataclasses import dataclass

import numpy as np

from fastbandit.kernels.random import seed_words


class Purpose(enum.IntEnum):
    """An episode has a random stream for each."""

    WORLD = 0
    POLICY = 1
    WEIGHTS = 2


@dataclass(frozen=True)
class Cohort:
    """Episodes `first` to `first + count`. Spare lanes of the last block hold the next ones."""

    seed: int
    first: int
    count: int
    width: int
    dtype: type[np.floating]
    phase: int = 0  # a world that switches has new streams after each switch

    @property
    def n_blocks(self) -> int:
        return -(-self.count // self.width)

    def zeros(self, n_items: int, dtype: type | None = None) -> np.ndarray:
        """A blocks × items × lanes array."""
        return aligned_zeros((self.n_blocks, n_items, self.width), dtype or self.dtype)

    def blocked(self, rows: np.ndarray, dtype: type | None = None) -> np.ndarray:
        """Lay out a row of items for every lane, or one row for them all."""
        array = self.zeros(rows.shape[-1], dtype)
        shape = (self.n_blocks, self.width, -1) if rows.ndim == 2 else (1, 1, -1)
        array.transpose(0, 2, 1)[:] = rows.reshape(shape)
        return array

    def columns(self, array: np.ndarray) -> np.ndarray:
        """A blocked array as items × episodes."""
        n_items = array.shape[1]
        return array.transpose(1, 0, 2).reshape(n_items, len(array) * self.width)[:, : self.count]

    def seeds(self, purpose: Purpose) -> np.ndarray:
        """The four words that start each lane's stream, a row a lane."""
        episodes = np.arange(self.first, self.first + self.n_blocks * self.width)
        return seed_words(self.seed, (purpose, self.phase), episodes)

    def generators(self, purpose: Purpose) -> list[np.random.Generator]:
        """A NumPy generator for each episode, for users' code."""
        return [np.random.default_rng(words) for words in self.seeds(purpose)[: self.count]]

    def streams(self, purpose: Purpose) -> np.ndarray:
        return self.blocked(self.seeds(purpose), np.uint32)


def aligned_zeros(shape: tuple[int, int, int], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = shape[0] * shape[1] * shape[2] * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + n_bytes].view(dtype).reshape(shape)
