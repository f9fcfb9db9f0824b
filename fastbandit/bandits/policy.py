"""What all policies have in common."""

import inspect
import math
import numbers
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Self

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.limits import MAX_ARMS
from fastbandit.checks import whole_number

Arms = int | Iterable[Hashable] | None


class Policy:
    """A model and a rule, with their settings.

    A subclass checks each argument of its constructor, and stores it under the same name.
    """

    reward_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    def __init__(self, arms: Arms, seed: int | None) -> None:
        self.arms = _arm_labels(arms)
        self.seed = None if seed is None else whole_number("seed", seed, 0)

    def blueprint(self, n_arms: int, n_features: int) -> Blueprint:
        raise NotImplementedError

    def get_params(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def replace(self, **changes: Any) -> Self:
        """A policy with these settings changed, which has learnt nothing."""
        return type(self)(**(self.get_params() | changes))

    def __repr__(self) -> str:
        parameters = inspect.signature(type(self)).parameters
        changed = {k: v for k, v in self.get_params().items() if v != parameters[k].default}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changed.items())})"


def _arm_labels(arms: Arms) -> list[Hashable] | None:
    if arms is None:
        return None
    if isinstance(arms, numbers.Real):
        return list(range(whole_number("arms", arms, 1, MAX_ARMS)))
    if isinstance(arms, str | bytes) or not isinstance(arms, Iterable):
        raise ValueError(f"arms must be a count or a list of labels, got {arms!r}")
    labels = list(arms)
    whole_number("the number of arms", len(labels), 1, MAX_ARMS)
    if len(set(labels)) < len(labels):
        raise ValueError("arms must have distinct labels")
    return labels
