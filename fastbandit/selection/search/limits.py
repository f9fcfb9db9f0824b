"""Settle how many features a search looks at and may choose, and how long it may go on."""

import math
import numbers
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge

from fastbandit.checks import real_number, whole_number
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.data.relevance import rank_features
from fastbandit.selection.preprocessing import final_model
from fastbandit.selection.search.fitness import MAX_EVALUATIONS, Budget
from fastbandit.selection.search.space import Space, Units, make_units

_SCREEN_ABOVE = 128
_LEAST_SCREENED = 40
_EVALUATIONS_PER_UNIT, _FLOOR_PER_UNIT, _FLOOR = 60, 15, 300
_FULL_BUDGET_ROWS = 2000


def make_space(
    given: Any, problem: Problem, wants_ranks: bool, random: np.random.Generator
) -> tuple[Space, np.ndarray | None]:
    """Return the space that a selector's settings describe, and maybe its units' ranks."""
    n_features = len(problem.labels)
    units = make_units(
        problem.labels, given.feature_groups, given.keep, given.flippable, given.start
    )
    least = _count("min_features", given.min_features, n_features)
    if least > n_features:
        raise ValueError(f"min_features is {least}, but X has {n_features} feature(s)")
    most = None
    if not _is_auto("max_features", given.max_features) and given.max_features is not None:
        most = min(_count("max_features", given.max_features, n_features), n_features)
        if least > most:
            raise ValueError(f"min_features is {least}, which is above max_features of {most}")

    n_units = len(units.weights)
    pool, grows = n_units, _is_auto("screen", given.screen)
    if grows and n_units > _SCREEN_ABOVE:
        pool = max(_LEAST_SCREENED, 2 * (most or least))
    elif not grows and given.screen is not None:
        pool = whole_number("screen", given.screen)
    ranks = None
    if pool < n_units or wants_ranks:
        feature_ranks, n_significant = rank_features(problem, random)
        ranks = np.full(n_units, n_features)
        np.minimum.at(ranks, units.bits[units.bits >= 0], feature_ranks[units.bits >= 0])
        if grows:
            pool = max(pool, min(2 * n_significant, len(problem.y) // 4))
        if pool < n_units:
            wanted = np.zeros(n_units, dtype=bool) if units.start is None else units.start.copy()
            wanted[np.argsort(ranks, kind="stable")[:pool]] = True
            units, ranks = units.only(wanted), ranks[wanted]
            n_features = units.n_fixed + int(units.weights.sum())
    if most is None:
        most = n_features if given.max_features is None else _half(units, least, n_features)
    return Space(units, least, most), ranks


def make_budget(given: Any, problem: Problem, space: Space) -> Budget:
    """Return the budget that a selector's settings describe."""
    if _is_auto("max_evaluations", given.max_evaluations):
        share = min(1, math.sqrt(_FULL_BUDGET_ROWS / len(problem.y)))
        if isinstance(final_model(problem), LinearRegression | Ridge):
            share = 1  # rows add nothing to the cost of a subset
        per_unit = max(_FLOOR_PER_UNIT, _EVALUATIONS_PER_UNIT * share)
        evaluations = max(_FLOOR, round(per_unit * space.n_units))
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


def _half(units: Units, least: int, n_features: int) -> int:
    """Return half of the features, or as many more as the constraints call for."""
    weights, fixed = units.weights, units.n_fixed
    half = n_features // 2 if fixed < n_features // 2 else fixed + int(weights.sum()) // 2
    heaviest = int(weights.max(initial=1))
    started = 0 if units.start is None else int(weights @ units.start)
    return max(half, max(least, fixed + 1) + heaviest - 1, fixed + started)


def _count(name: str, value: Any, n_features: int) -> int:
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral) and value <= 1:
        return max(1, int(real_number(name, value, 0, above=True) * n_features + 1e-9))
    return whole_number(name, value)


def _is_auto(name: str, value: Any) -> bool:
    if isinstance(value, str) and value != "auto":
        raise ValueError(f"{name} must be 'auto', None or a number, got {value!r}")
    return isinstance(value, str)
