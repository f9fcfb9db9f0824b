"""An NVIDIA GPU as a device. Only `open_gpu` imports this, since it loads numba-cuda."""

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastbandit.bandits.devices.cpu import Buffer, Device
from fastbandit.kernels.bandits.study import launch
from fastbandit.kernels.bandits.study.launch import cuda
from fastbandit.kernels.compiler.events import relaying_cuda

_BLOCK_THREADS = 128  # a block of these fits even if each takes the most registers allowed
_MOST_SLOTS = 1024  # threads that share the sum over episodes at one point of a curve
_MOST_FILLERS = 1 if launch.SIMULATED else 1 << 20  # a simulated thread is a Python thread
_OUT_OF_MEMORY = 2  # the driver's code


class Gpu(Device):
    """numba-cuda's current GPU. All work goes to the default stream, and so runs in order."""

    threaded = True

    def launcher(self, kernel: Callable) -> Callable:
        entry = launch.entry(kernel)

        def run(*arguments: Any) -> None:
            with contextlib.nullcontext() if launch.SIMULATED else relaying_cuda(entry):
                self.launch(entry, *arguments)

        return run

    def launch(self, entry: Any, start: int, stop: int, *arguments: Any) -> None:
        if start == stop:
            return
        size = min(int(stop - start), _BLOCK_THREADS)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Grid size")  # a replay needs only one thread
            configured = entry[-(-int(stop - start) // size), size]
        configured(start, stop, arguments)

    def wait(self) -> None:
        cuda.synchronize()

    def put(self, array: np.ndarray) -> Buffer:
        with _allocating(array.nbytes):
            return cuda.to_device(array)

    def get(self, buffer: Buffer) -> np.ndarray:
        return buffer.copy_to_host()

    def zeros(self, shape: tuple[int, int, int], dtype: type) -> Buffer:
        return self._filled(shape, np.zeros(1, dtype))

    def repeated(self, row: np.ndarray, n_blocks: int, width: int) -> Buffer:
        return self._filled((n_blocks, len(row), width), row)

    def summarise(self, curves: Buffer, count: int, moments: Buffer, start: int, stop: int) -> None:
        if start == stop:
            return
        n_points, n_slots = int(stop - start), min(count, _MOST_SLOTS)
        sums = self.empty((2, n_points, n_slots), np.float64)
        self.launcher(launch.sum_slots)(0, n_points * n_slots, curves, count, sums)
        self.launcher(launch.sum_points)(0, n_points, curves, count, sums, moments, start)

    def total_memory(self) -> float:
        return cuda.current_context().get_memory_info().total

    def resident_threads(self) -> int:
        """The most threads that this GPU runs at once."""
        if launch.SIMULATED:
            return _BLOCK_THREADS
        device = cuda.get_current_device()
        return device.MULTIPROCESSOR_COUNT * device.MAX_THREADS_PER_MULTIPROCESSOR

    def require_memory(self, needed: int) -> None:
        """Refuse a task that the whole GPU could not hold."""
        if needed > (total := self.total_memory()):
            raise MemoryError(
                f"32 episodes of this study need {needed / 1e9:,.1f} GB and the GPU has "
                f"{total / 1e9:,.1f} GB; use fewer arms or features, or a smaller buffer"
            )

    def empty(self, shape: tuple[int, int, int], dtype: type) -> Buffer:
        with _allocating(math.prod(shape) * np.dtype(dtype).itemsize):
            return cuda.device_array(shape, dtype)

    def _filled(self, shape: tuple[int, int, int], row: np.ndarray) -> Buffer:
        array = self.empty(shape, row.dtype.type)
        n_threads = min(math.prod(shape), _MOST_FILLERS)
        self.launcher(launch.fill)(0, n_threads, array, self.put(row), n_threads)
        return array


@functools.cache
def current() -> Gpu:
    if not cuda.is_available():
        cause = cuda.cuda_error() or "NVIDIA's compiler library, NVVM, was not found"
        raise OSError(
            f'device="cuda" needs an NVIDIA GPU and its driver: {" ".join(str(cause).split())}'
        )
    return Gpu()


@contextlib.contextmanager
def _allocating(n_bytes: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if getattr(error, "code", None) != _OUT_OF_MEMORY:
            raise
        raise MemoryError(
            f"the GPU has no room for another {n_bytes / 1e9:,.2f} GB; a study needs its data set "
            "and up to a quarter of its memory, so free what other programs hold"
        ) from error
