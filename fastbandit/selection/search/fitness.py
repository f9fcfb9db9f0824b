"""Answer a search's questions from the cache or the scorer, until a budget runs out."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastbandit.kernels.compiler.clock import Clock
from fastbandit.selection.backend import Backend
from fastbandit.selection.search.cache import ITSELF, SubsetCache
from fastbandit.selection.search.space import Space

MAX_EVALUATIONS = 20_000_000


class Stop(Exception):
    """The search must end. The argument names the setting that ends it."""


@dataclasses.dataclass
class Budget:
    evaluations: int
    seconds: float
    patience: float


class Point(NamedTuple):
    """A scored subset."""

    subset: np.ndarray
    entry: int
    score: float
    size: int

    @property
    def merit(self) -> tuple[float, int]:
        """What subsets are compared by: the smaller of two equally fit ones wins."""
        return self.score, -self.size


class Fitness:
    """`watch(fitness)` is called after each batch of new scores, and may raise `Stop`."""

    def __init__(
        self,
        backend: Backend,
        space: Space,
        budget: Budget,
        clock: Clock,
        watch: Callable[["Fitness"], Any],
    ) -> None:
        self.cache = SubsetCache(space.weights)
        self.budget, self._clock, self.n_evaluations = budget, clock, 0
        self._backend, self.space, self._watch = backend, space, watch

    def of_moves(self, subset: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Return the cache's entries, all scored, for moves from `subset`: rows of flips."""
        entries = self.cache.locate(subset, moves)
        self._score_new()
        return entries

    def of_subsets(self, subsets: list[np.ndarray]) -> list[Point]:
        entries = [int(self.cache.locate(subset, ITSELF)[0]) for subset in subsets]
        self._score_new()
        return [self.point(*pair) for pair in zip(entries, subsets, strict=True)]

    def point(self, entry: int, subset: np.ndarray | None = None) -> Point:
        if subset is None:
            subset = self.cache.masks(np.array([entry]), self.space.units)[0]
        return Point(subset, entry, self.cache.scores.item(entry), self.cache.sizes.item(entry))

    def best_of(self, entries: np.ndarray) -> Point:
        """Return the fittest of `entries`, then the smallest, then the first."""
        order = np.lexsort((self.cache.sizes[entries], -self.cache.scores[entries]))
        return self.point(int(entries[order[0]]))

    def _check_time(self) -> None:
        if self.budget.seconds < np.inf and self._clock() > self.budget.seconds:
            raise Stop("max_time")

    def _score_new(self) -> None:
        cache, budget = self.cache, self.budget
        n_entries = len(cache)
        if self.n_evaluations == n_entries:
            self._check_time()
        while (first := self.n_evaluations) < n_entries:
            if first >= budget.evaluations:
                raise Stop("max_evaluations")
            last = min(n_entries, budget.evaluations, first + self._backend.batch_size)
            entries = np.arange(first, last)
            masks = cache.masks(entries, self.space.bits)
            with contextlib.closing(self._backend.results(masks)) as results:
                for rows, scores in results:
                    cache.store(entries[rows], scores)
                    self.n_evaluations += len(scores)
                    if self.n_evaluations < last:
                        self._check_time()
            self._watch(self)
            self._check_time()
            if last - cache.best > budget.patience:
                raise Stop("patience")
