"""The CPU as a device: where arrays lie, how kernels start, and the sum over episodes."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fastbandit.kernels.bandits.study import tally
from fastbandit.memory import aligned

Buffer: TypeAlias = Any  # an array in a device's memory


class Device:
    """The CPU. `Gpu` does the same things on a GPU."""

    threaded = False  # each episode has a thread of its own

    def launcher(self, kernel: Callable) -> Callable:
        """Make a kernel whose first arguments are `start` and `stop` run here."""
        return kernel

    def wait(self) -> None:
        """Return when the kernels launched so far have ended."""

    def put(self, array: np.ndarray) -> Buffer:
        """A C-ordered array, on this device. It may be the same memory."""
        return array

    def get(self, buffer: Buffer) -> np.ndarray:
        """The reverse of `put`."""
        return buffer

    def empty(self, shape: tuple[int, int, int], dtype: type) -> Buffer:
        return aligned(np.empty, shape, dtype)

    def zeros(self, shape: tuple[int, int, int], dtype: type) -> Buffer:
        return aligned(np.zeros, shape, dtype)

    def repeated(self, row: np.ndarray, n_blocks: int, width: int) -> Buffer:
        """A blocks × items × lanes array with `row` in every lane."""
        array = self.empty((n_blocks, len(row), width), row.dtype.type)
        array[:] = row[:, None]
        return array

    def summarise(self, curves: Buffer, count: int, moments: Buffer, start: int, stop: int) -> None:
        """Write the mean of `count` curves, and the squares about it, at points start to stop."""
        tally.summariser(curves.shape[2])(curves, count, moments, start, stop)


CPU = Device()
