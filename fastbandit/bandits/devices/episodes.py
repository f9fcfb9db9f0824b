"""A range of episodes, laid out in blocks of lanes."""

import enum
import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastbandit.bandits.devices.cpu import CPU, Buffer, Device
from fastbandit.kernels.random import seed_words


class Purpose(enum.IntEnum):
    """An episode has a separate random stream for each purpose."""

    WORLD = 0
    POLICY = 1
    WEIGHTS = 2
    DELAY = 3


@dataclass(frozen=True)
class EpisodeRange:
    """Episodes `first` to `first + count`, and the arrays and random streams that they need.

    Arrays are blocks × items × lanes, with `width` episodes side by side in a block. Any spare
    lanes of the last block play the episodes that follow, whose results are dropped.
    """

    seed: int
    first: int
    count: int
    width: int
    dtype: type[np.floating]
    phase: int = 0  # a world that switches has new streams after each switch
    device: Device = CPU

    @property
    def n_blocks(self) -> int:
        return -(-self.count // self.width)

    @property
    def lanes(self) -> int:
        """How many episodes a kernel takes at a time."""
        return 1 if self.device.threaded else self.width

    def kernel(self, build: Callable[[int, int], Callable]) -> Callable:
        """The kernel that `build(lanes, width)` gives, bound to these episodes."""
        return functools.partial(self.device.launcher(build(self.lanes, self.width)), 0, self.count)

    def zeros(self, n_items: int, dtype: type | None = None) -> Buffer:
        """A blocks × items × lanes array on the device."""
        return self.device.zeros((self.n_blocks, n_items, self.width), dtype or self.dtype)

    def empty(self, n_items: int) -> Buffer:
        """Like `zeros`, for an array that is written before it is read."""
        return self.device.empty((self.n_blocks, n_items, self.width), self.dtype)

    def repeated(self, row: np.ndarray) -> Buffer:
        """The same items in every lane."""
        return self.device.repeated(row.astype(self.dtype), self.n_blocks, self.width)

    def columns(self, array: np.ndarray) -> np.ndarray:
        """A blocked array on the host, as items × episodes."""
        n_items = array.shape[1]
        return array.transpose(1, 0, 2).reshape(n_items, len(array) * self.width)[:, : self.count]

    def seeds(self, purpose: Purpose) -> np.ndarray:
        """The four words that start each lane's stream, a row a lane."""
        episodes = np.arange(self.first, self.first + self.n_blocks * self.width)
        return seed_words(self.seed, (purpose, self.phase), episodes)

    def generators(self, purpose: Purpose) -> list[np.random.Generator]:
        """A NumPy generator for each episode, for users' code."""
        return [np.random.default_rng(words) for words in self.seeds(purpose)[: self.count]]

    def streams(self, purpose: Purpose) -> Buffer:
        """A random stream for each episode, for kernels."""
        words = CPU.empty((self.n_blocks, 4, self.width), np.uint32)
        words.transpose(0, 2, 1)[:] = self.seeds(purpose).reshape(self.n_blocks, self.width, 4)
        return self.device.put(words)
