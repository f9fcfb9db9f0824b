"""Settle how many features a search looks at and may choose, and how long it may go on."""

import math
import numbers
from typing import Any

import numpy as np
import pandas as pd

from fastbandit.checks import real_number, whole_number
from fastbandit.selection.backend import Backend
from fastbandit.selection.data.estimators import unread_columns
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.data.relevance import rank_features
from fastbandit.selection.search.fitness import MAX_EVALUATIONS, Budget
from fastbandit.selection.search.space import Space, make_units, unit_ranks

_SCREEN_ABOVE = 128
_LEAST_SCREENED = 40
_FLOOR = 300
_SLOW_BUDGET = 3, 24  # subsets for each unit, and at least


def make_space(
    given: Any, problem: Problem, labels: pd.Index, wants_ranks: bool, random: np.random.Generator
) -> tuple[Space, np.ndarray | None]:
    """Return the space that a selector's settings describe, and maybe its units' ranks."""
    n_features = len(problem.labels)
    unread = unread_columns(problem.estimator, problem.X)
    units = make_units(
        labels, given.feature_groups, given.keep, given.flippable, given.start, unread
    )
    least = _count("min_features", given.min_features, n_features)
    if least > n_features:
        raise ValueError(f"min_features is {least}, but X has {n_features} feature(s)")
    most = None
    if not is_auto("max_features", given.max_features) and given.max_features is not None:
        most = min(_count("max_features", given.max_features, n_features), n_features)
        if least > most:
            raise ValueError(f"min_features is {least}, which is above max_features of {most}")

    n_units = len(units.weights)
    pool, grows = n_units, is_auto("screen", given.screen)
    if grows and n_units > _SCREEN_ABOVE:
        pool = max(_LEAST_SCREENED, 2 * (most or least))
    elif not grows and given.screen is not None:
        pool = whole_number("screen", given.screen)
    ranks = None
    if pool < n_units or wants_ranks:
        feature_ranks, n_significant = rank_features(problem, random)
        ranks = unit_ranks(units.bits, feature_ranks)
        if grows:
            pool = max(pool, min(2 * n_significant, len(problem.y) // 4))
        if pool < n_units:
            wanted = np.zeros(n_units, dtype=bool) if units.start is None else units.start.copy()
            wanted[np.argsort(ranks, kind="stable")[:pool]] = True
            units, ranks = units.only(wanted), ranks[wanted]
    return Space(units, least, most or n_features), ranks


def usual_evaluations(space: Space, backend: Backend) -> int:
    """Return the number of subsets that `max_evaluations="auto"` stands for."""
    per_unit, floor = _SLOW_BUDGET if backend.is_slow else (backend.subsets_per_feature, _FLOOR)
    return max(floor, per_unit * space.n_units)


def make_budget(given: Any, space: Space, backend: Backend) -> Budget:
    """Return the budget that a selector's settings describe."""
    if is_auto("max_evaluations", given.max_evaluations):
        evaluations = usual_evaluations(space, backend)
    elif given.max_evaluations is None:
        evaluations = MAX_EVALUATIONS
    else:
        evaluations = whole_number("max_evaluations", given.max_evaluations)
    seconds, patience = given.max_time, given.patience
    return Budget(
        min(evaluations, MAX_EVALUATIONS),
        math.inf if seconds is None else real_number("max_time", seconds, 0, above=True),
        math.inf if patience is None else whole_number("patience", patience),
    )


def _count(name: str, value: Any, n_features: int) -> int:
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral) and value <= 1:
        return max(1, int(real_number(name, value, 0, above=True) * n_features + 1e-9))
    return whole_number(name, value)


def is_auto(name: str, value: Any) -> bool:
    if isinstance(value, str) and value != "auto":
        raise ValueError(f"{name} must be 'auto', None or a number, got {value!r}")
    return isinstance(value, str)
