"""Answer a search's questions from the cache or the scorer, until a budget runs out."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastbandit.kernels.compiler.clock import Clock
from fastbandit.selection.backend import Backend
from fastbandit.selection.search.cache import ITSELF, SubsetCache, grown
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
    """`watch(fitness)` is called after each batch of new scores, and may raise `Stop`.

    While `races`, a slow backend may give up on a subset that falls behind the best. Its score is
    then an estimate, below the best, and it has NaN among its `split_scores`.
    """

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
        self.backend, self.space, self._watch = backend, space, watch
        self.races, self.split_scores = False, np.empty((0, 1))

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

    def exact_entries(self) -> np.ndarray:
        """Return the entries that have a finite score on every split."""
        scored = np.flatnonzero(np.isfinite(self.cache.scores))
        return scored[~np.isnan(self.split_scores[scored]).any(axis=1)]

    def _store(self, entries: np.ndarray, scores: np.ndarray, rival: np.ndarray | None) -> None:
        self.split_scores = grown(self.split_scores, len(self.cache))
        if self.split_scores.shape[1] < scores.shape[1]:  # until now, only means have come
            self.split_scores = self.split_scores.repeat(scores.shape[1], axis=1)
        self.split_scores[entries] = scores
        if rival is not None and np.isnan(scores).any():
            lags = np.nanmean(scores - rival, axis=1, keepdims=True)
            scores = np.where(np.isnan(scores), rival + lags, scores)
        self.cache.store(entries, np.add.reduce(scores, axis=1) / scores.shape[1])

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
            last = min(n_entries, budget.evaluations, first + self.backend.batch_size)
            entries = np.arange(first, last)
            masks = cache.masks(entries, self.space.bits)
            races = self.races and cache.best >= 0 and cache.scores[cache.best] > -np.inf
            rival = self.split_scores[cache.best].copy() if races else None
            with contextlib.closing(self.backend.results(masks, rival)) as results:
                for rows, scores in results:
                    self._store(entries[rows], scores, rival)
                    self.n_evaluations += len(scores)
                    if self.n_evaluations < last:
                        self._check_time()
            self._watch(self)
            self._check_time()
            if last - cache.best > budget.patience:
                raise Stop("patience")
