"""Which subsets a search may score.

The search flips *units*: single features, or groups of them. A subset is a boolean array over
the units, and its size counts their features.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastbandit.kernels.selection.subsets import ALWAYS, NEVER
from fastbandit.selection.data.columns import positions


@dataclasses.dataclass
class Units:
    bits: np.ndarray  # for each feature: its unit, ALWAYS or NEVER
    start: np.ndarray | None

    @property
    def weights(self) -> np.ndarray:
        return np.bincount(self.bits[self.bits >= 0])

    @property
    def n_fixed(self) -> int:
        return int((self.bits == ALWAYS).sum())

    def only(self, wanted: np.ndarray) -> "Units":
        """Return these units without those outside the boolean `wanted`."""
        numbers = np.where(wanted, np.cumsum(wanted) - 1, NEVER)
        bits = np.where(self.bits >= 0, numbers[np.maximum(self.bits, 0)], self.bits)
        return Units(bits, None if self.start is None else self.start[wanted])


def unit_ranks(bits: np.ndarray, feature_ranks: np.ndarray) -> np.ndarray:
    """Return each unit's best rank among its features'."""
    ranks = np.full(bits.max(initial=-1) + 1, feature_ranks.max())
    np.minimum.at(ranks, bits[bits >= 0], feature_ranks[bits >= 0])
    return ranks


def make_units(
    labels: pd.Index, groups: Any, keep: Any, flippable: Any, start: Any, unread: np.ndarray
) -> Units:
    """Apply the user's constraints. Naming one feature of a group names the whole group.

    Features that the estimator leaves `unread` are not searched.
    """
    group = _group_numbers(groups, labels)

    def named(name: str, wanted: Any) -> np.ndarray:
        return np.isin(group, group[positions(name, () if wanted is None else wanted, labels)])

    kept, started = named("keep", keep), named("start", start)
    free = ~kept if flippable is None else named("flippable", flippable) & ~kept
    free &= np.isin(group, group[~unread])
    bits = np.where(kept | started, ALWAYS, NEVER)
    bits[free], units = pd.factorize(group[free])
    return Units(bits, None if start is None else np.isin(units, group[started]))


def _group_numbers(groups: Any, labels: pd.Index) -> np.ndarray:
    own = np.arange(len(labels))
    if groups is None:
        return own
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise ValueError(f"feature_groups must be lists of features, got {groups!r}")
    listed = list(groups.values() if isinstance(groups, Mapping) else groups)
    if listed and not isinstance(groups, Mapping) and all(map(np.isscalar, listed)):
        if len(listed) != len(labels):
            raise ValueError(
                f"feature_groups must be lists of features, or a label for each of the "
                f"{len(labels)} features, got {len(listed)} labels"
            )
        return pd.factorize(np.array(listed, dtype=object), use_na_sentinel=False)[0]
    for number, members in enumerate(listed, len(labels)):
        columns = positions("feature_groups", members, labels)
        if len(taken := columns[own[columns] >= len(labels)]):
            raise ValueError(f"feature_groups puts {labels.tolist()[taken[0]]!r} in two groups")
        own[columns] = number
    return own


class Space:
    """The subsets of `units` that hold from `least` to `most` features, fixed ones included."""

    def __init__(self, units: Units, least: int, most: int) -> None:
        self.weights, self.start, self.n_fixed = units.weights, units.start, units.n_fixed
        self.columns = np.flatnonzero(units.bits != NEVER)
        self.bits = units.bits[self.columns]
        self.n_units = len(self.weights)
        self.low, self.high = max(least - self.n_fixed, 0), most - self.n_fixed
        self.units = np.arange(self.n_units)
        self._heaviest = int(self.weights.max(initial=1))
        if self.high < 0:
            raise ValueError(f"{self.n_fixed} features must stay, but max_features is {most}")
        if self.low > self.high or self._packed(self.units) is None:
            raise ValueError(
                f"no subset has from {least} to {most} features under the given constraints"
            )

    def subset_of(self, mask: np.ndarray) -> np.ndarray:
        """Return the units that a mask over `columns` holds."""
        return np.isin(self.units, self.bits[mask])

    def allows(self, subset: np.ndarray) -> bool:
        return self.low <= self.size(subset) <= self.high

    def size(self, subset: np.ndarray) -> int:
        return int(self.weights @ subset)

    def flips(self, subset: np.ndarray, size: int) -> np.ndarray:
        """Return the units whose flip leaves the subset within the limits."""
        if self.low + self._heaviest <= size <= self.high - self._heaviest:
            return self.units
        if self._heaviest == 1 and self.low < size == self.high:
            return subset.nonzero()[0]
        sizes = np.where(subset, size - self.weights, size + self.weights)
        return ((self.low <= sizes) & (sizes <= self.high)).nonzero()[0]

    def removals(self, subset: np.ndarray, size: int) -> np.ndarray:
        """Return the members whose removal leaves the subset within the limits."""
        return (subset & (size - self.weights >= self.low)).nonzero()[0]

    def swaps(self, subset: np.ndarray, unit: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the subset without `unit`, and the other units that may take its place."""
        rest = flipped(subset, unit)
        flips = self.flips(rest, self.size(rest))
        return rest, flips[~subset[flips]]

    def repaired(self, subset: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return `subset`, with random units dropped or added if it is outside the limits."""
        size = self.size(subset)
        if self.low <= size <= self.high:
            return subset
        subset, order = subset.copy(), random.permutation(self.n_units)
        for unit in order[subset[order]].tolist():
            if size > self.high:
                subset[unit], size = False, size - self.weights[unit]
        for unit in order[~subset[order]].tolist():
            if size < self.low and size + self.weights[unit] <= self.high:
                subset[unit], size = True, size + self.weights[unit]
        packed = subset if size >= self.low else self._packed(order)
        assert packed is not None
        return packed

    def _packed(self, order: np.ndarray) -> np.ndarray | None:
        """Return some subset within the limits, if there is one, by the sums groups can reach."""
        if self._heaviest == 1:
            return np.isin(self.units, order[: self.low]) if self.low <= self.n_units else None
        last_unit = np.full(min(self.high, self.low + self._heaviest) + 1, -1)
        last_unit[0] = self.n_units
        for unit in order.tolist():
            if last_unit[self.low :].max() >= 0:
                break
            sums = np.flatnonzero(last_unit >= 0) + self.weights[unit]
            sums = sums[sums < len(last_unit)]
            last_unit[sums[last_unit[sums] < 0]] = unit
        if last_unit[self.low :].max() < 0:
            return None
        subset, size = (
            np.zeros(self.n_units, bool),
            self.low + np.argmax(last_unit[self.low :] >= 0),
        )
        while size:
            subset[last_unit[size]] = True
            size -= self.weights[last_unit[size]]
        return subset


def flipped(subset: np.ndarray, unit: int) -> np.ndarray:
    """Return a copy of `subset` with one unit flipped."""
    subset = subset.copy()
    subset[unit] = not subset[unit]
    return subset
