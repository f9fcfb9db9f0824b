"""Filters that choose which of a subset's legal flips a bee considers."""

import numpy as np

from fastbandit.kernels.selection import values
from fastbandit.selection.fitness import Fitness


class AllFlips:
    """No filter, and the base of the others, which keep about `limit` flips."""

    def __init__(self, fitness: Fitness, random: np.random.Generator, limit: int) -> None:
        self._fitness, self._random, self._limit = fitness, random, limit

    def pick(self, subset: np.ndarray, flips: np.ndarray) -> np.ndarray:
        """Return the `flips` worth scoring."""
        return flips

    def pick_member(self, subset: np.ndarray) -> int:
        """Return the unit to swap out, where the size limits allow no single flip."""
        members = subset.nonzero()[0]
        return int(members[self._random.integers(len(members))])

    def observe(self, subset: np.ndarray, flips: np.ndarray, gains: np.ndarray) -> None:
        """Take note of what the flips last picked gained."""

    def observe_swaps(
        self, subset: np.ndarray, member: int, flips: np.ndarray, gains: np.ndarray
    ) -> None:
        """Take note of what the flips last picked gained in place of `member`."""


class Differing(AllFlips):
    """Random flips among those toward the best subset, or among all if there are none."""

    def pick(self, subset: np.ndarray, flips: np.ndarray) -> np.ndarray:
        best = self._fitness.point(self._fitness.cache.best).subset
        differing = flips[(best != subset)[flips]]
        return self._random.permutation(differing if len(differing) else flips)[: self._limit]


class Relevant(AllFlips):
    """Random flips, each with a chance of one over its rank among those in its direction.

    The most relevant absent feature ranks first, and so does the least relevant member.
    """

    def __init__(
        self, fitness: Fitness, random: np.random.Generator, limit: int, ranks: np.ndarray
    ) -> None:
        super().__init__(fitness, random, limit)
        self._order = np.argsort(ranks, kind="stable")

    def pick(self, subset: np.ndarray, flips: np.ndarray) -> np.ndarray:
        held = subset[self._order]
        ranks = np.empty(len(subset))
        ranks[self._order] = np.where(held, np.cumsum(held[::-1])[::-1], np.cumsum(~held))
        waits = self._random.standard_exponential(len(flips)) * ranks[flips]
        return flips[np.argsort(waits)[: self._limit]]


class Random(AllFlips):
    """Random unscored flips, and those already scored, which cost nothing."""

    def __init__(self, fitness: Fitness, random: np.random.Generator, limit: int) -> None:
        super().__init__(fitness, random, limit)
        self._evidence, self._n_new = np.zeros((2, fitness.space.n_units)), 0

    def pick(self, subset: np.ndarray, flips: np.ndarray) -> np.ndarray:
        entries = self._fitness.cache.locate(subset, flips, insert=False)
        picked, self._n_new = self._sample(subset, flips, entries, self._limit)
        return picked

    def _sample(
        self, subset: np.ndarray, flips: np.ndarray, entries: np.ndarray, limit: int
    ) -> tuple[np.ndarray, int]:
        normals, out = self._random.standard_normal(len(flips)), np.empty_like(flips)
        n_new, n_all = values.pick(self._evidence, subset, flips, entries, normals, limit, out)
        return out[:n_all], n_new


class Learned(Random):
    """The same, with the unscored flips chosen by Thompson sampling of what each gains."""

    def __init__(self, fitness: Fitness, random: np.random.Generator, limit: int) -> None:
        super().__init__(fitness, random, limit)
        self._typical = np.zeros(2)

    def pick_member(self, subset: np.ndarray) -> int:
        members = subset.nonzero()[0]
        return int(self._sample(subset, members, np.full_like(members, -1), 1)[0][0])

    def observe(self, subset: np.ndarray, flips: np.ndarray, gains: np.ndarray) -> None:
        if self._n_new:
            values.learn(self._evidence, self._typical, subset, flips, gains[: self._n_new])

    def observe_swaps(
        self, subset: np.ndarray, member: int, flips: np.ndarray, gains: np.ndarray
    ) -> None:
        # What all the swaps have in common is put down to the member that they replace.
        finite = gains[np.isfinite(gains)]
        common = finite.mean(keepdims=True) if len(finite) else np.zeros(1)
        self.observe(subset, flips, gains - common)
        values.learn(self._evidence, self._typical, subset, np.array([member]), common)
