"""Bee swarm optimisation: bees spread out from a reference subset and search locally."""

from collections.abc import Callable

import numpy as np

from fastbandit.selection.search.fitness import Fitness, Point
from fastbandit.selection.search.settings import Settings

_FIRST_SHARE = 0.2  # of the features, in a random reference
_MOST_IDLE = 8  # iterations in a row that find no new subset


class Swarm:
    """`local_search(start, iteration)` returns the best subset that one bee stood on."""

    def __init__(
        self,
        settings: Settings,
        fitness: Fitness,
        local_search: Callable[[Point, int], Point],
        random: np.random.Generator,
    ) -> None:
        self._settings, self._space, self._fitness = settings, fitness.space, fitness
        self._local_search, self._random = local_search, random
        self._tabu: list[np.ndarray] = []
        self._chances = settings.max_chances
        self._best: Point | None = None
        self.iteration = 0
        self.results: list[int] = []  # the entry of each bee's result

    def run(self, start: np.ndarray | None) -> str:
        """Search, and say why it ended, unless the fitness raises `Stop` before."""
        subset = self._drawn() if start is None else self._space.repaired(start, self._random)
        idle = 0
        while self.iteration != self._settings.max_iter:
            known = self._fitness.n_evaluations
            self.iteration += 1
            self._tabu.append(subset)
            (reference,) = self._fitness.of_subsets([subset])
            if not self._space.n_units:
                return "exhausted"
            places = [self._place(subset, bee) for bee in range(self._settings.n_bees)]
            bees = []
            for place in self._fitness.of_subsets(places):
                bees.append(self._local_search(place, self.iteration))
                self.results.append(bees[-1].entry)
            subset = self._next_reference(reference, bees)
            idle = idle + 1 if self._fitness.n_evaluations == known else 0
            if idle == _MOST_IDLE and self._settings.max_iter is None:
                return "exhausted"
        return "max_iter"

    def _drawn(self) -> np.ndarray:
        subset = self._random.random(self._space.n_units) < _FIRST_SHARE
        return self._space.repaired(subset, self._random)

    def _place(self, reference: np.ndarray, bee: int) -> np.ndarray:
        flip, subset = self._settings.flip, reference.copy()
        block = len(subset) // flip
        if self._settings.n_bees < flip:  # or some features would never be stirred
            bee = (bee + (self.iteration - 1) * self._settings.n_bees) % flip
        if bee < flip:
            subset[bee::flip] ^= True
        elif bee < 2 * flip:
            subset[(bee - flip) * block : (bee - flip + 1) * block] ^= True
        else:
            subset[self._random.integers(len(subset))] ^= True
        return self._space.repaired(subset, self._random)

    def _next_reference(self, reference: Point, bees: list[Point]) -> np.ndarray:
        top = max(bees, key=lambda bee: bee.merit)
        if self._best is None or top.merit > self._best.merit:
            self._best, self._chances = top, self._settings.max_chances
            return top.subset
        improved = top.merit > reference.merit
        self._chances = self._settings.max_chances if improved else self._chances - 1
        tabu = np.array(self._tabu)
        distances = [int((tabu != bee.subset).sum(axis=1).min()) for bee in bees]
        free = [(bee, far) for bee, far in zip(bees, distances, strict=True) if far > 1]
        if self._chances > 0:
            free.sort(key=lambda pair: (-pair[0].score, -pair[1], pair[0].size))
        else:
            free.sort(key=lambda pair: (-pair[1], -pair[0].score, pair[0].size))
            self._chances = self._settings.max_chances
        return free[0][0].subset if free else self._drawn()
