"""Filters that choose which moves a bee considers. A move is a row of the units that it flips."""

import numpy as np

from fastbandit.kernels.selection import values
from fastbandit.kernels.selection.subsets import MOST_FLIPS
from fastbandit.selection.search.fitness import Fitness, Point

# From so many rows on, scores are smooth enough for single flips, which are quicker to score.
_SMOOTH_ROWS = 1000
_N_NORMALS = 4096  # drawn once and read at random places, as drawing is slow beside a small table


class AllFlips:
    """No filter, and the base of the others, which keep about `limit` moves."""

    def __init__(self, fitness: Fitness, random: np.random.Generator, limit: int) -> None:
        self._fitness, self._space = fitness, fitness.space
        self._random, self._limit = random, limit

    def moves(self, here: Point) -> np.ndarray:
        """Return single flips, or swaps of one member where the size limits allow none."""
        flips = self._space.flips(here.subset, here.size)
        if len(flips) or not here.size:
            return self._pick(here.subset, flips)[:, None]
        members = here.subset.nonzero()[0]
        member = int(members[self._random.integers(len(members))])
        picked = self._pick(*self._space.swaps(here.subset, member))
        return np.column_stack([picked, np.full_like(picked, member)])

    def removals(self, here: Point) -> np.ndarray:
        """Return single flips to smaller subsets."""
        return self._pick(here.subset, self._space.removals(here.subset, here.size))[:, None]

    def observe(self, here: Point, moves: np.ndarray, entries: np.ndarray) -> None:
        """Take note of the scores of the moves last returned."""

    def expect(self, worth: np.ndarray) -> None:
        """Take note of a first guess at what each unit adds, in units of a typical gain."""

    def _pick(self, subset: np.ndarray, flips: np.ndarray) -> np.ndarray:
        return flips


class Differing(AllFlips):
    """Random flips among those toward the best subset, or among all if there are none."""

    def _pick(self, subset: np.ndarray, flips: np.ndarray) -> np.ndarray:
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

    def _pick(self, subset: np.ndarray, flips: np.ndarray) -> np.ndarray:
        held = subset[self._order]
        ranks = np.empty(len(subset))
        ranks[self._order] = np.where(held, np.cumsum(held[::-1])[::-1], np.cumsum(~held))
        waits = self._random.standard_exponential(len(flips)) * ranks[flips]
        return flips[np.argsort(waits)[: self._limit]]


class Random(AllFlips):
    """Random unscored flips, and those already scored, which cost nothing."""

    def _pick(self, subset: np.ndarray, flips: np.ndarray) -> np.ndarray:
        scored = self._fitness.cache.locate(subset, flips[:, None], insert=False) >= 0
        new = self._random.permutation(flips[~scored])[: self._limit]
        return np.concatenate([new, flips[scored]])


class Learned(AllFlips):
    """Unscored flips and pairs of them, by Thompson sampling of their gains; and scored flips."""

    def __init__(
        self, fitness: Fitness, random: np.random.Generator, limit: int, n_rows: int
    ) -> None:
        n_units = fitness.space.n_units
        limit = min(limit, max(n_units, 8))  # pairs abound, and would use a budget in a few steps
        super().__init__(fitness, random, limit)
        self._most_flips = MOST_FLIPS if n_rows < _SMOOTH_ROWS else 1
        self._evidence, self._typical, self._n_new = np.zeros((2, n_units)), np.zeros(2), 0
        self._normals = random.standard_normal(_N_NORMALS + n_units)
        self._scratch = *np.empty((3, n_units)), np.empty(limit, dtype=np.int64)

    def moves(self, here: Point) -> np.ndarray:
        moves = self._propose(here, self._space.high, self._most_flips)
        # Limits on size may allow nothing but swaps.
        return moves if len(moves) else self._propose(here, self._space.high, MOST_FLIPS)

    def removals(self, here: Point) -> np.ndarray:
        return self._propose(here, here.size - 1, 1)

    def observe(self, here: Point, moves: np.ndarray, entries: np.ndarray) -> None:
        if self._n_new:
            scores = self._fitness.cache.scores[entries[: self._n_new]]
            values.learn(self._evidence, self._typical, here.subset, moves, scores, here.score)

    def expect(self, worth: np.ndarray) -> None:
        self._evidence[values.SUM] = worth * (1 + values.PRIOR_COUNT)
        self._evidence[values.COUNT] = 1

    def _propose(self, here: Point, high: int, most_flips: int) -> np.ndarray:
        space, limit = self._space, self._limit
        draws = self._random.random((limit, most_flips))
        out = np.empty((limit + space.n_units, most_flips), dtype=np.int64)
        self._n_new, n_all = values.propose(
            self._evidence, self._fitness.cache.hashes, (space.weights, space.low, high),
            here.subset, self._normals, draws, self._scratch, out,
        )  # fmt: skip
        return out[:n_all]
