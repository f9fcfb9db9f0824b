"""Finds a device by its name, and loads CUDA only when it is asked for."""

import importlib.util
from typing import TYPE_CHECKING

from fastbandit.bandits.devices.cpu import CPU, Device

if TYPE_CHECKING:
    from fastbandit.bandits.devices.gpu import Gpu

DEVICES = ("cpu", "cuda")


def open_device(name: str) -> Device:
    return open_gpu() if name == "cuda" else CPU


def open_gpu() -> "Gpu":
    """The current GPU, or an error that says what is missing."""
    # Without the package, numba.cuda would be numba's own, retired, target.
    if importlib.util.find_spec("numba_cuda") is None:
        raise OSError('device="cuda" needs numba-cuda: run pip install ".[cuda]" in a clone')
    from fastbandit.bandits.devices import gpu

    return gpu.current()
