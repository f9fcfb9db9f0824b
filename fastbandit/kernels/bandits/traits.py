"""What a model's or a rule's function says of itself, so that a study can spare work.

Each default is safe, and serves users' functions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastbandit.kernels.jit import Function


class Traits(NamedTuple):
    reads_mean: bool = True
    reads_variance: bool = True
    # Of a `predict`: a quicker one that gives no variance.
    mean_alone: Callable | None = None
    # Of a `chances`: from the settings, about the least chance that all arms but one share.
    least_share: Callable[[tuple[float, ...]], float] = lambda settings: 0.1


def having(**traits: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        vars(function)["traits"] = Traits(**traits)
        return function

    return decorate


def traits_of(function: Callable) -> Traits:
    return getattr(function, "traits", Traits())
