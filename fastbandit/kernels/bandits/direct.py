"""Calls that go straight to a kernel's machine code, past numba's look at the arguments' types."""

from collections.abc import Callable
from typing import Any

import numba


def any_array(ndim: int, element: Any = numba.float64) -> Any:
    """The type of an array that is only read, and may lie in memory in any way."""
    return numba.types.Array(element, ndim, "A", readonly=True, aligned=False)


def undispatched(compiled: Any, *argument_types: Any) -> Callable:
    """The machine code itself, for `memory` and then these types, which it does not check."""
    if not hasattr(compiled, "compile"):  # the JIT is off
        return compiled
    return compiled.compile((numba.float64[::1], *argument_types))
