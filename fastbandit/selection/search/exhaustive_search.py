"""Exhaustive local search: hill climbing over all flips."""

from collections.abc import Iterator

import numpy as np

from fastbandit.selection.search.fitness import Fitness, Point
from fastbandit.selection.search.space import flipped


class ExhaustiveSearch:
    """Up to `n_passes` times: climb to a peak, then sweep the features, keeping harmless flips."""

    def __init__(self, fitness: Fitness, n_passes: int) -> None:
        self._fitness, self._space, self._n_passes = fitness, fitness.space, n_passes

    def __call__(self, start: Point, iteration: int) -> Point:
        """Return the best subset stood on."""
        best = here = start
        for _ in range(self._n_passes):
            before = here.entry
            while (top := self._best_neighbour(here)).merit > here.merit:
                here = top
            for stood_on in self._sweep(here):
                here = stood_on
                if here.merit > best.merit:
                    best = here
            if here.entry == before:
                break
        return best

    def _best_neighbour(self, here: Point) -> Point:
        space = self._space
        batches = [(here.subset, space.flips(here.subset, here.size))]
        if not len(batches[0][1]):
            batches = [space.swaps(here.subset, unit) for unit in here.subset.nonzero()[0].tolist()]
        best = here
        for subset, flips in batches:
            if len(entries := self._fitness.of_moves(subset, flips[:, None])):
                best = max(best, self._fitness.best_of(entries), key=lambda point: point.merit)
        return best

    def _sweep(self, here: Point) -> Iterator[Point]:
        yield here
        space = self._space
        for unit, weight in enumerate(space.weights.tolist()):
            if space.low <= here.size + (-weight if here.subset[unit] else weight) <= space.high:
                entry = self._fitness.of_moves(here.subset, np.array([[unit]])).item()
                if self._fitness.cache.scores[entry] >= here.score:
                    here = self._fitness.point(entry, flipped(here.subset, unit))
                    yield here
