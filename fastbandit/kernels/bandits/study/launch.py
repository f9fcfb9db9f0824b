"""Runs kernels on a GPU, a thread for each index, and holds the few that only a GPU needs."""

import functools
import warnings
from typing import Any

import numpy as np
from numba import cuda as _cuda

from fastbandit.kernels.bandits.study.tally import write_moments
from fastbandit.kernels.compiler import hooks
from fastbandit.kernels.jit import inline, kernel
from fastbandit.kernels.lanes import flat

cuda: Any = _cuda
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
if SIMULATED:  # random bits are meant to wrap around
    warnings.filterwarnings("ignore", "overflow", RuntimeWarning, "fastbandit.kernels")


@functools.cache
def entry(on_cpu: Any) -> Any:
    """The GPU's form of a `kernel`, called as (start, stop, its other arguments in a tuple)."""
    step = inline(getattr(on_cpu, "py_func", on_cpu))

    def run_thread(start: int, stop: int, arguments: tuple) -> None:
        hooks.compile_as_written()
        index = start + cuda.grid(1)
        if index < stop:
            step(index, index + 1, *arguments)

    if SIMULATED:
        return cuda.jit(run_thread)
    # It goes on disk if the CPU's form does, under a name that holds the same digest.
    run_thread.__qualname__ = f"thread_{step.__qualname__}"
    cache = step is not on_cpu and on_cpu.stats.cache_path is not None
    # Without link-time optimisation, the PTX that the tests read is the code that runs.
    compiled = cuda.jit(run_thread, lto=False, cache=cache)
    hooks.guard_cache(compiled)
    return compiled


@kernel
def fill(start: int, stop: int, array: np.ndarray, row: np.ndarray, n_threads: int) -> None:
    """Repeat `row` along the items of every lane."""
    numbers, width = flat(array, 1), array.shape[2]
    for thread in range(start, stop):
        for index in range(thread, len(numbers), n_threads):
            numbers[index] = row[index // width % len(row)]


# The sum over episodes has two steps and no atomic addition, whose order would change its bits.


@kernel
def sum_slots(start: int, stop: int, curves: np.ndarray, count: int, sums: np.ndarray) -> None:
    """Sum deviations from the first episode, and their squares, into 2 × points × slots."""
    width, n_slots = curves.shape[2], sums.shape[2]
    for index in range(start, stop):
        point, slot = index // n_slots, index % n_slots
        pivot = curves[0, point, 0]
        deviations = squares = 0.0
        for episode in range(slot, count, n_slots):
            deviation = curves[episode // width, point, episode % width] - pivot
            deviations += deviation
            squares += deviation * deviation
        sums[0, point, slot], sums[1, point, slot] = deviations, squares


@kernel
def sum_points(
    start: int,
    stop: int,
    curves: np.ndarray,
    count: int,
    sums: np.ndarray,
    moments: np.ndarray,
    first_point: int,
) -> None:
    """Add up the slots of `sum_slots`, and overwrite `moments` from column `first_point` on."""
    for point in range(start, stop):
        deviations = squares = 0.0
        for slot in range(sums.shape[2]):
            deviations += sums[0, point, slot]
            squares += sums[1, point, slot]
        write_moments(moments, first_point + point, count, curves[0, point, 0], deviations, squares)
