"""What all policies have in common."""

import math
import numbers
from collections.abc import Hashable, Iterable
from typing import ClassVar

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.limits import MAX_ARMS
from fastbandit.bandits.settings import Settings, defaults
from fastbandit.checks import whole_number
from fastbandit.kernels.bandits.choice import Rule

Arms = int | Iterable[Hashable] | None


class Policy(Settings):
    """A model and a rule."""

    reward_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    def __init__(self, arms: Arms, seed: int | None) -> None:
        self.arms = _arm_labels(arms)
        self.seed = None if seed is None else whole_number("seed", seed, 0)

    def blueprint(self, n_arms: int, n_features: int) -> Blueprint:
        raise NotImplementedError

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        """The rule, and the numbers that it reads as its settings."""
        raise NotImplementedError

    def __repr__(self) -> str:
        usual = defaults(type(self))
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if v != usual[k])
        return f"{type(self).__name__}({', '.join(changed)})"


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
