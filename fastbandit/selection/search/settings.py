"""The search's options, checked."""

import dataclasses
from typing import Any

from fastbandit.checks import flag, one_of, real_number, whole_number

_LARGEST = 100_000


@dataclasses.dataclass(frozen=True)
class Settings:
    n_bees: int
    max_iter: int | None
    local_iter: int
    flip: int
    max_chances: int
    local_search: str
    candidates: str
    n_candidates: int
    lookahead: bool
    revisit: bool
    descend: bool
    reward: str
    learning_rate: float
    gamma: float
    epsilon: float
    eliminate: bool
    race: bool
    tolerance: float | None  # None is "auto"


def check_settings(given: Any) -> Settings:
    """Return the settings that a selector holds as attributes."""
    filters = ("all", "differing", "relevant", "learned", "random")
    return Settings(
        n_bees=whole_number("n_bees", given.n_bees, high=_LARGEST),
        max_iter=None if given.max_iter is None else whole_number("max_iter", given.max_iter),
        local_iter=whole_number("local_iter", given.local_iter, high=_LARGEST),
        flip=whole_number("flip", given.flip, high=_LARGEST),
        max_chances=whole_number("max_chances", given.max_chances),
        local_search=one_of("local_search", given.local_search, ("q", "exhaustive")),
        candidates=one_of("candidates", given.candidates, filters),
        n_candidates=whole_number("n_candidates", given.n_candidates, high=_LARGEST),
        lookahead=flag("lookahead", given.lookahead),
        revisit=flag("revisit", given.revisit),
        descend=flag("descend", given.descend),
        reward=one_of("reward", given.reward, ("shaped", "accuracy")),
        learning_rate=real_number("learning_rate", given.learning_rate, 0, 1),
        gamma=real_number("gamma", given.gamma, 0, 1),
        epsilon=real_number("epsilon", given.epsilon, 0, 1),
        eliminate=flag("eliminate", given.eliminate),
        race=flag("race", given.race),
        tolerance=None
        if given.tolerance == "auto"
        else real_number("tolerance", given.tolerance, 0),
    )
